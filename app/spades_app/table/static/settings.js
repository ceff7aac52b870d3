// What this browser remembers. The game in progress belongs to one tab, and is kept in sessionStorage instead.

const KEY = "spades";
// `pace` multiplies every pause. `counted` has the ids of the latest games in `results`, so that none counts twice.
const DEFAULTS = { version: 1, level: "normal", partner: "", rules: "standard", pace: 1, muted: false, results: {}, counted: [] };

export function settings() {
  try {
    return { ...DEFAULTS, ...JSON.parse(localStorage.getItem(KEY)) };
  } catch {
    return { ...DEFAULTS };
  }
}

export function remember(changes) {
  localStorage.setItem(KEY, JSON.stringify({ ...settings(), ...changes }));
}

export function countResult(game, level, won) {
  const { results, counted } = settings();
  if (counted.includes(game)) return;
  const { wins = 0, losses = 0 } = results[level] ?? {};
  remember({
    results: { ...results, [level]: { wins: wins + Number(won), losses: losses + Number(!won) } },
    counted: [game, ...counted].slice(0, 50),
  });
}

export const pause = (milliseconds) => new Promise((wake) => setTimeout(wake, milliseconds * settings().pace));
