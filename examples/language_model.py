"""A small language model in the arena: pip install "transformers>=5.27", and then python language_model.py

Any chat model on the Hugging Face Hub, or in a folder, can be named with --model.
"""

import argparse
from collections.abc import Callable

import torch

from spades_agents import play_match, text_bot


def shared_length(first: list[int], second: list[int]) -> int:
    """How many tokens at the start of two lists are the same."""
    length = 0
    while length < min(len(first), len(second)) and first[length] == second[length]:
        length += 1
    return length


class LocalModel:
    """A function from a prompt to the model's likeliest reply.

    It keeps the attention cache of the last prompt, so it reads the rules, with which every prompt starts, only once.
    Because of that cache, it must be asked about one game at a time.
    """

    def __init__(self, name: str, max_new_tokens: int, constrained: bool) -> None:
        from transformers import AutoModelForCausalLM, AutoTokenizer, DynamicCache

        self.tokenizer = AutoTokenizer.from_pretrained(name)
        self.model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)  # Half floats are slow on CPUs.
        self.max_new_tokens = max_new_tokens
        self.constrained = constrained
        self.cache = DynamicCache()
        self.cached_tokens: list[int] = []

    def __call__(self, prompt: str) -> str:
        messages = [{"role": "user", "content": prompt}]
        tokens = self.tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_dict=False)
        reused = shared_length(self.cached_tokens, tokens[:-1])  # The model must be given at least one new token.
        self.cache.crop(reused - self.cache.get_seq_length())
        self.cached_tokens = tokens

        inputs = torch.tensor([tokens])
        output = self.model.generate(
            inputs,
            attention_mask=torch.ones_like(inputs),
            cache=self.cache,
            max_new_tokens=self.max_new_tokens,
            do_sample=False,
            prefix_allowed_tokens_fn=self._only_legal_moves(prompt, len(tokens)) if self.constrained else None,
        )
        return self.tokenizer.decode(output[0, len(tokens) :], skip_special_tokens=True)

    def _only_legal_moves(self, prompt: str, prompt_length: int) -> Callable[[int, torch.Tensor], list[int]]:
        """Returns a function that lists the tokens with which the reply can go on to be a legal move's bare name."""
        legal_moves = prompt.split("Your legal moves: ")[1].splitlines()[0].split()
        end = self.tokenizer.eos_token_id
        replies = [[*self.tokenizer.encode(move, add_special_tokens=False), end] for move in legal_moves]

        def allowed_tokens(_row: int, tokens: torch.Tensor) -> list[int]:
            written = tokens[prompt_length:].tolist()
            return [reply[len(written)] for reply in replies if reply[: len(written)] == written]

        return allowed_tokens


def report(ask: Callable[[str], str], name: str, opponent: str, hands: int, transcript: str | None = None) -> None:
    """Plays a match in which an illegal reply becomes a random move, and prints the score and the illegal share."""
    bot = text_bot(ask, name=name, retries=0, timeout=600, transcript=transcript)
    match = play_match(bot, opponent, hands=hands, seed=1000, illegal="random", progress=True)
    low, high = match.ci95
    print(f"{name} against {opponent}: won {match.win_rate:.1%} ({low:.1%} to {high:.1%}) of {match.hands} hands")
    interval = " ({:+.0f} to {:+.0f})".format(*match.margin_ci95) if match.margin_ci95 else ""
    print(f"margin: {match.margin_per_hand:+.0f}{interval} points a hand")
    print(f"illegal replies: {bot.illegal_replies} of {bot.replies} ({bot.illegal_replies / bot.replies:.1%})")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--opponent", default="random")
    parser.add_argument("--hands", type=int, default=4)
    parser.add_argument("--tokens", type=int, default=12, help="the most in a reply; raise it to let a model reason")
    parser.add_argument("--constrained", action="store_true", help="let the model write nothing but a legal move")
    parser.add_argument("--transcript", help="a file to which the prompts and replies are added")
    args = parser.parse_args()
    model = LocalModel(args.model, args.tokens, args.constrained)
    report(model, args.model, args.opponent, args.hands, args.transcript)
