"""The table as a picture, with every hand open. Cards and suits are drawn here, not loaded."""

import functools
import math
from collections.abc import Iterator

from PIL import Image, ImageDraw, ImageFont

from spades_env.core.cards import JOKERS
from spades_env.errors import SpadesError
from spades_env.files import FilePath, as_path, replacing
from spades_env.game import Game
from spades_env.records.record import GameRecord
from spades_env.render.text import headline

WIDTH, HEIGHT = 960, 640
CARD_WIDTH, CARD_HEIGHT = 46, 64
MAX_GIF_HANDS = 30

_MOVE_PAUSE_MS = 450
_TRICK_PAUSE_MS = 1100
_HAND_PAUSE_MS = 2500
_GIF_COLOURS = 127
_SMOOTHING = 4
"""A card is drawn this many times too large and then shrunk, which smooths its edges."""

_FELT = "#1c6b49"
_RIM = "#0f3d2b"
_PANEL = "#0b2c20"
_PAPER = "#fdfcf7"
_PROMOTED_PAPER = "#fdf0c4"
_CARD_EDGE = "#59615d"
_CARD_BACK = "#2b4a8b"
_BACK_EMBLEM = "#8fa6d8"
_INK = "#16181d"
_RED = "#c62828"
_GOLD = "#f4c542"
_DIM = "#a9c4b7"
_TEAM_COLOURS = ("#8ecbff", "#ffb37a", "#d5b3ff", "#9be89b", "#ff9ec4", "#f2ef9a")

Outline = list[tuple[float, float]]
"""The corners of a shape as (across, down) from its centre, from about -1 to 1."""
_ANGLES = [math.tau * step / 48 for step in range(48)]

_CENTRE = (480, 340)
_TRICK_RADIUS = 72
_WIDEST_CARD_GAP = 20
_WIDEST_FAN = 256
_BOTTOM = (480, 560)
_TOP = (480, 130)
# For each number of players, where each seat is drawn.
_PLACES = {
    3: (_BOTTOM, (170, 220), (790, 220)),
    4: (_BOTTOM, (165, 340), _TOP, (795, 340)),
    5: (_BOTTOM, (165, 390), (290, 140), (670, 140), (795, 390)),
    6: (_BOTTOM, (170, 440), (170, 245), _TOP, (790, 245), (790, 440)),
}


@functools.cache
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)


def _heart() -> Outline:
    """The usual parametric heart curve."""
    outline = []
    for angle in _ANGLES:
        up = 13 * math.cos(angle) - 5 * math.cos(2 * angle) - 2 * math.cos(3 * angle) - math.cos(4 * angle)
        outline.append((math.sin(angle) ** 3, -up / 15 - 0.15))
    return outline


def _club_leaf(across: float, down: float) -> Outline:
    return [(across + 0.45 * math.cos(angle), down + 0.45 * math.sin(angle)) for angle in _ANGLES]


def _suit_outlines(suit: str) -> list[Outline]:
    stem: Outline = [(0, 0), (0.32, 1), (-0.32, 1)]
    if suit == "C":
        return [_club_leaf(0, -0.52), _club_leaf(-0.53, 0.2), _club_leaf(0.53, 0.2), _club_leaf(0, 0), stem]
    if suit == "D":
        return [[(0, -1), (0.8, 0), (0, 1), (-0.8, 0)]]
    if suit == "H":
        return [_heart()]
    upturned_heart = [(0.92 * across, -0.85 * down - 0.2) for across, down in _heart()]
    return [upturned_heart, stem]


def _fill(pen: ImageDraw.ImageDraw, outline: Outline, x: float, y: float, size: float, colour: str) -> None:
    pen.polygon([(x + size * across, y + size * down) for across, down in outline], colour)


def _draw_suit(pen: ImageDraw.ImageDraw, suit: str, x: float, y: float, size: float, colour: str) -> None:
    for outline in _suit_outlines(suit):
        _fill(pen, outline, x, y, size, colour)


def _draw_cap(pen: ImageDraw.ImageDraw, x: float, y: float, size: float, colour: str) -> None:
    """A jester's cap, with a bell on each point."""
    outline: Outline = [(-0.6, 0.7), (-1, -0.4), (-0.3, 0.1), (0, -0.9), (0.3, 0.1), (1, -0.4), (0.6, 0.7)]
    _fill(pen, outline, x, y, size, colour)
    bell_radius = 0.18
    bell_width = 2 * bell_radius * size
    for across, down in outline[1::2]:  # Every other corner is a point.
        left = x + size * (across - bell_radius)
        top = y + size * (down - bell_radius)
        pen.ellipse((left, top, left + bell_width, top + bell_width), _GOLD, colour)


def _print_joker(pen: ImageDraw.ImageDraw, card: str) -> None:
    scale = _SMOOTHING
    is_big = card == "BJ"
    colour = _RED if is_big else _INK
    for row, letter in enumerate(card):
        pen.text((9 * scale, (12 + 14 * row) * scale), letter, colour, _font(14 * scale), "mm", stroke_width=1)
    cap_size = 13 if is_big else 10
    _draw_cap(pen, 29 * scale, 46 * scale, cap_size * scale, colour)


def _print_rank_and_suit(pen: ImageDraw.ImageDraw, card: str, promoted: bool) -> None:
    scale = _SMOOTHING
    rank = card[0].replace("T", "10")
    suit = card[1]
    colour = _RED if suit in "DH" else _INK
    font_size = 12 if rank == "10" else 15
    pen.text((9 * scale, 12 * scale), rank, colour, _font(font_size * scale), "mm", stroke_width=1)
    _draw_suit(pen, suit, 9 * scale, 27 * scale, 5.5 * scale, colour)
    if promoted:  # A high two's large symbol says that it is a spade.
        suit = "S"
        colour = _INK
    _draw_suit(pen, suit, 32 * scale, 48 * scale, 10 * scale, colour)


@functools.cache
def _card(card: str | None, marked: bool = False, promoted: bool = False) -> Image.Image:
    """One card, or its back for None. A marked card has a gold edge, and a promoted one is tinted."""
    scale = _SMOOTHING
    image = Image.new("RGBA", (CARD_WIDTH * scale, CARD_HEIGHT * scale))
    pen = ImageDraw.Draw(image)
    edge = _GOLD if marked else _CARD_EDGE
    thickness = 3 if marked else 1
    paper = _PROMOTED_PAPER if promoted else _PAPER
    background = _CARD_BACK if card is None else paper
    pen.rounded_rectangle((0, 0, image.width - 1, image.height - 1), 5 * scale, background, edge, thickness * scale)
    if card is None:
        _draw_suit(pen, "S", 23 * scale, 32 * scale, 10 * scale, _BACK_EMBLEM)
    elif card in JOKERS:
        _print_joker(pen, card)
    else:
        _print_rank_and_suit(pen, card, promoted)
    return image.resize((CARD_WIDTH, CARD_HEIGHT), Image.Resampling.LANCZOS)


def _face(game: Game, card: int, marked: bool = False) -> Image.Image:
    name = game.rules.action_names[card]
    return _card(name, marked, name in game.rules.promoted)


def _lay(image: Image.Image, card: Image.Image, x: float, y: float) -> None:
    """Puts a card down with its centre at (x, y)."""
    image.paste(card, (round(x - CARD_WIDTH / 2), round(y - CARD_HEIGHT / 2)), card)


def _draw_seat(image: Image.Image, pen: ImageDraw.ImageDraw, game: Game, seat: int) -> None:
    x, y = _PLACES[game.rules.players][seat]
    cards = game.hand(seat)
    gap = min(_WIDEST_CARD_GAP, _WIDEST_FAN / max(len(cards) - 1, 1))
    middle = (len(cards) - 1) / 2
    for index, card in enumerate(cards):
        picture = _face(game, card) if game.seen[seat] else _card(None)
        _lay(image, picture, x + gap * (index - middle), y + 14)

    title = f"Seat {seat} (dealer)" if seat == game.dealer else f"Seat {seat}"
    bid = (game.bids[seat] or "no bid yet").replace("-", " ")
    label = f"{title}   {bid}   took {game.tricks[seat]}"
    half_width = pen.textlength(label, _font(15)) / 2 + 12
    edge = _GOLD if seat == game.turn else None
    pen.rounded_rectangle((x - half_width, y - 52, x + half_width, y - 25), 13, _PANEL, edge, 2)
    pen.text((x, y - 39), label, _TEAM_COLOURS[seat % game.rules.teams], _font(15), "mm")


def _draw_standing(pen: ImageDraw.ImageDraw, game: Game) -> None:
    pen.rectangle((0, 0, WIDTH, 56), _PANEL)
    for team, (score, bags) in enumerate(zip(game.scores, game.bags, strict=True)):
        x = WIDTH * (team + 0.5) / game.rules.teams
        change = f" ({game.points[team]:+})" if game.points else ""
        pen.text((x, 18), f"Team {team}: {score}{change}", _TEAM_COLOURS[team], _font(17), "mm")
        pen.text((x, 40), "1 bag" if bags == 1 else f"{bags} bags", _DIM, _font(14), "mm")
    pen.text((14, HEIGHT - 16), headline(game), _PAPER, _font(15), "lm")
    if not game.rules.break_spades:
        return
    colour = _GOLD if game.spades_broken else _DIM
    pen.text((WIDTH - 36, HEIGHT - 16), "broken" if game.spades_broken else "not broken", colour, _font(15), "rm")
    _draw_suit(pen, "S", WIDTH - 21, HEIGHT - 17, 9, colour)


def draw(game: Game) -> Image.Image:
    """Returns a picture of the table, WIDTH by HEIGHT."""
    image = Image.new("RGB", (WIDTH, HEIGHT), _RIM)
    pen = ImageDraw.Draw(image)
    pen.rounded_rectangle((6, 64, WIDTH - 7, HEIGHT - 8), 150, _FELT)
    _draw_standing(pen, game)
    for seat in range(game.rules.players):
        _draw_seat(image, pen, game, seat)
    for seat, card in game.trick:
        angle = math.tau * seat / game.rules.players
        x = _CENTRE[0] - _TRICK_RADIUS * math.sin(angle)
        y = _CENTRE[1] + _TRICK_RADIUS * math.cos(angle)
        _lay(image, _face(game, card, marked=seat == game.trick_winner), x, y)
    return image


def _pause_ms(game: Game) -> int:
    if game.turn is None:
        return _HAND_PAUSE_MS
    if len(game.trick) == game.rules.players:
        return _TRICK_PAUSE_MS
    return _MOVE_PAUSE_MS


def _shared_palette(games: list[Game]) -> Image.Image:
    """One palette for all frames keeps the colours still, and lets each frame store only what changed."""
    in_an_early_trick = games[min(10, len(games) - 1)]
    samples = (games[0], in_an_early_trick, games[-1])
    sheet = Image.new("RGB", (WIDTH, len(samples) * HEIGHT))
    for index, game in enumerate(samples):
        sheet.paste(draw(game), (0, index * HEIGHT))
    return sheet.quantize(_GIF_COLOURS, Image.Quantize.FASTOCTREE)


def write_gif(record: GameRecord, path: FilePath) -> None:
    """Writes an animation of every move of a game. Finished tricks and hands are held longer."""
    if as_path(path).suffix.lower() != ".gif":
        raise SpadesError(f"an animation is a .gif file, not {as_path(path).name}")
    if len(record.hands) > MAX_GIF_HANDS:
        raise SpadesError(f"the game has {len(record.hands)} hands, and an animation takes at most {MAX_GIF_HANDS}")
    games = [game.copy() for game, _ in record.positions()]
    pauses = [_pause_ms(game) for game in games]
    palette = _shared_palette(games)
    frames: Iterator[Image.Image] = (draw(game).quantize(palette=palette, dither=Image.Dither.NONE) for game in games)
    with replacing(path) as file:
        next(frames).save(file, "GIF", save_all=True, append_images=frames, duration=pauses, loop=0)
