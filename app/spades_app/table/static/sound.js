// Short synthesized sounds.

import { settings } from "./settings.js";

const NOTES = { card: [190], bid: [440], trick: [523, 659], win: [523, 659, 784, 1047], loss: [392, 330, 262] };
let audio;

export function sound(name) {
  // Browsers allow no sound until the page has been touched.
  if (settings().muted || navigator.userActivation?.hasBeenActive === false) return;
  audio ??= new AudioContext();
  NOTES[name].forEach((frequency, index) => {
    const start = audio.currentTime + index * 0.1;
    const tone = new OscillatorNode(audio, { type: "triangle", frequency });
    const volume = new GainNode(audio);
    volume.gain.setValueAtTime(0.12, start);
    volume.gain.exponentialRampToValueAtTime(0.001, start + (name === "card" ? 0.07 : 0.22));
    tone.connect(volume).connect(audio.destination);
    tone.start(start);
    tone.stop(start + 0.25);
  });
}
