"""sb3-contrib's MaskablePPO on the one-seat environment."""

from report import report, steps_wanted
from sb3_contrib import MaskablePPO
from stable_baselines3.common.env_util import make_vec_env

settings = {"partner": "normal", "opponents": "easy", "episode": "hand", "flat": True}
envs = make_vec_env("spades_agents:Spades-v0", 16, seed=0, env_kwargs=settings | {"render_mode": None})
model = MaskablePPO(
    "MlpPolicy", envs, n_steps=128, batch_size=256, n_epochs=3, learning_rate=1e-3, gamma=1, ent_coef=0.01, seed=0
)


def act(seen):
    # Without the masks, predict plays illegal moves. So does EvalCallback: use MaskableEvalCallback.
    return model.predict(seen["observation"], action_masks=seen["action_mask"], deterministic=True)[0]


report("before", act)
model.learn(steps_wanted(400_000))
report("after", act)
