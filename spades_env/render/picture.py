"""The table as a picture, with every hand open. Cards and suits are drawn here, not loaded."""

import functools
import math
from collections.abc import Iterator

from PIL import Image, ImageDraw, ImageFont

from spades_env.core.cards import JOKERS, SPADES, SUITS
from spades_env.errors import SpadesError
from spades_env.files import FilePath, as_path, replacing
from spades_env.game import Game
from spades_env.records.record import GameRecord
from spades_env.render.text import headline

WIDTH, HEIGHT = 960, 640
CARD_WIDTH, CARD_HEIGHT = 46, 64
MAX_GIF_HANDS = 30

_SMOOTHING = 4
_FELT, _RIM, _PANEL = "#1c6b49", "#0f3d2b", "#0b2c20"
_PAPER, _INK, _RED, _GOLD, _DIM = "#fdfcf7", "#16181d", "#c62828", "#f4c542", "#a9c4b7"
_TINT = "#fdf0c4"
_TEAM_COLOURS = ("#8ecbff", "#ffb37a", "#d5b3ff", "#9be89b", "#ff9ec4", "#f2ef9a")
_CENTRE = (480, 340)
_BOTTOM, _TOP = (480, 560), (480, 130)
_PLACES = {
    3: (_BOTTOM, (170, 220), (790, 220)),
    4: (_BOTTOM, (165, 340), _TOP, (795, 340)),
    5: (_BOTTOM, (165, 390), (290, 140), (670, 140), (795, 390)),
    6: (_BOTTOM, (170, 440), (170, 245), _TOP, (790, 245), (790, 440)),
}


@functools.cache
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)


def _draw_suit(pen: ImageDraw.ImageDraw, suit: int, x: float, y: float, size: float, colour: str) -> None:
    def shape(points: list[tuple[float, float]]) -> None:
        pen.polygon([(x + size * across, y + size * down) for across, down in points], colour)

    turns = [math.tau * step / 48 for step in range(48)]
    heart = [
        (
            math.sin(t) ** 3,
            -(13 * math.cos(t) - 5 * math.cos(2 * t) - 2 * math.cos(3 * t) - math.cos(4 * t)) / 15 - 0.15,
        )
        for t in turns
    ]
    if suit == 0:
        for across, down in ((0, -0.52), (-0.53, 0.2), (0.53, 0.2), (0, 0)):
            shape([(across + 0.45 * math.cos(t), down + 0.45 * math.sin(t)) for t in turns])
    elif suit == 1:
        shape([(0, -1), (0.8, 0), (0, 1), (-0.8, 0)])
    else:
        shape(heart if suit == 2 else [(0.92 * across, -0.85 * down - 0.2) for across, down in heart])
    if suit in (0, 3):
        shape([(0, 0), (0.32, 1), (-0.32, 1)])


def _draw_cap(pen: ImageDraw.ImageDraw, x: float, y: float, size: float, colour: str) -> None:
    """A jester's cap, with a bell on each point."""
    outline = ((-0.6, 0.7), (-1, -0.4), (-0.3, 0.1), (0, -0.9), (0.3, 0.1), (1, -0.4), (0.6, 0.7))
    pen.polygon([(x + size * across, y + size * down) for across, down in outline], colour)
    for across, down in outline[1::2]:
        left, top = x + size * (across - 0.18), y + size * (down - 0.18)
        pen.ellipse((left, top, left + 0.36 * size, top + 0.36 * size), _GOLD, colour)


def _face(game: Game, card: int, marked: bool = False) -> Image.Image:
    name = game.rules.action_names[card]
    return _card(name, marked, name in game.rules.promoted)


@functools.cache
def _card(card: str | None, marked: bool = False, promoted: bool = False) -> Image.Image:
    """One card, or its back for None. A high two is tinted, and marked as a spade."""
    scale = _SMOOTHING
    image = Image.new("RGBA", (CARD_WIDTH * scale, CARD_HEIGHT * scale))
    pen = ImageDraw.Draw(image)
    edge, thickness = (_GOLD, 3) if marked else ("#59615d", 1)
    face = "#2b4a8b" if card is None else _TINT if promoted else _PAPER
    pen.rounded_rectangle((0, 0, image.width - 1, image.height - 1), 5 * scale, face, edge, thickness * scale)
    if card is None:
        _draw_suit(pen, SPADES, 23 * scale, 32 * scale, 10 * scale, "#8fa6d8")
    elif card in JOKERS:
        colour = _RED if card == "BJ" else _INK
        for row, letter in enumerate(card):
            pen.text((9 * scale, (12 + 14 * row) * scale), letter, colour, _font(14 * scale), "mm", stroke_width=1)
        _draw_cap(pen, 29 * scale, 46 * scale, (13 if card == "BJ" else 10) * scale, colour)
    else:
        suit, rank = SUITS.index(card[1]), card[0].replace("T", "10")
        colour = _RED if card[1] in "DH" else _INK
        font = _font((12 if rank == "10" else 15) * scale)
        pen.text((9 * scale, 12 * scale), rank, colour, font, "mm", stroke_width=1)
        _draw_suit(pen, suit, 9 * scale, 27 * scale, 5.5 * scale, colour)
        _draw_suit(pen, SPADES if promoted else suit, 32 * scale, 48 * scale, 10 * scale, _INK if promoted else colour)
    return image.resize((CARD_WIDTH, CARD_HEIGHT), Image.Resampling.LANCZOS)


def _lay(image: Image.Image, card: Image.Image, x: float, y: float) -> None:
    image.paste(card, (round(x - CARD_WIDTH / 2), round(y - CARD_HEIGHT / 2)), card)


def _draw_seat(image: Image.Image, pen: ImageDraw.ImageDraw, game: Game, seat: int) -> None:
    x, y = _PLACES[game.rules.players][seat]
    cards = game.hand(seat)
    step = min(20, 256 / max(len(cards) - 1, 1))
    for index, card in enumerate(cards):
        _lay(
            image,
            _face(game, card) if game.seen[seat] else _card(None),
            x + step * (index - (len(cards) - 1) / 2),
            y + 14,
        )
    bid = (game.bids[seat] or "no bid yet").replace("-", " ")
    label = f"Seat {seat}{' (dealer)' * (seat == game.dealer)}   {bid}   took {game.tricks[seat]}"
    half = pen.textlength(label, _font(15)) / 2 + 12
    pen.rounded_rectangle((x - half, y - 52, x + half, y - 25), 13, _PANEL, _GOLD if seat == game.turn else None, 2)
    pen.text((x, y - 39), label, _TEAM_COLOURS[seat % game.rules.teams], _font(15), "mm")


def _draw_standing(pen: ImageDraw.ImageDraw, game: Game) -> None:
    pen.rectangle((0, 0, WIDTH, 56), _PANEL)
    for team, (score, bags) in enumerate(zip(game.scores, game.bags, strict=True)):
        x = WIDTH * (team + 0.5) / game.rules.teams
        change = f" ({game.points[team]:+})" if game.points else ""
        pen.text((x, 18), f"Team {team}: {score}{change}", _TEAM_COLOURS[team], _font(17), "mm")
        pen.text((x, 40), f"{bags} bag{'s' * (bags != 1)}", _DIM, _font(14), "mm")
    pen.text((14, HEIGHT - 16), headline(game), _PAPER, _font(15), "lm")
    if not game.rules.break_spades:
        return
    colour = _GOLD if game.spades_broken else _DIM
    pen.text((WIDTH - 36, HEIGHT - 16), "broken" if game.spades_broken else "not broken", colour, _font(15), "rm")
    _draw_suit(pen, SPADES, WIDTH - 21, HEIGHT - 17, 9, colour)


def draw(game: Game) -> Image.Image:
    image = Image.new("RGB", (WIDTH, HEIGHT), _RIM)
    pen = ImageDraw.Draw(image)
    pen.rounded_rectangle((6, 64, WIDTH - 7, HEIGHT - 8), 150, _FELT)
    _draw_standing(pen, game)
    for seat in range(game.rules.players):
        _draw_seat(image, pen, game, seat)
    best = game.trick_winner
    for seat, card in game.trick:
        angle = math.tau * seat / game.rules.players
        _lay(
            image, _face(game, card, seat == best), _CENTRE[0] - 72 * math.sin(angle), _CENTRE[1] + 72 * math.cos(angle)
        )
    return image


def write_gif(record: GameRecord, path: FilePath) -> None:
    """An animation of every move. Finished tricks and hands are held longer."""
    if as_path(path).suffix.lower() != ".gif":
        raise SpadesError(f"an animation is a .gif file, not {as_path(path).name}")
    if len(record.hands) > MAX_GIF_HANDS:
        raise SpadesError(f"the game has {len(record.hands)} hands, and an animation takes at most {MAX_GIF_HANDS}")
    games = [game.copy() for game, _ in record.positions()]
    pauses = [2500 if game.turn is None else 1100 if len(game.trick) == game.rules.players else 450 for game in games]
    # One palette for all frames keeps the colours still, and lets each frame store only what changed.
    sample = Image.new("RGB", (WIDTH, 3 * HEIGHT))
    for index, game in enumerate((games[0], games[min(10, len(games) - 1)], games[-1])):
        sample.paste(draw(game), (0, index * HEIGHT))
    palette = sample.quantize(127, Image.Quantize.FASTOCTREE)
    frames: Iterator[Image.Image] = (draw(game).quantize(palette=palette, dither=Image.Dither.NONE) for game in games)
    with replacing(path) as file:
        next(frames).save(file, "GIF", save_all=True, append_images=frames, duration=pauses, loop=0)
