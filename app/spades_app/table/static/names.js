// What the page calls each seat and each team. Both functions return { seats, teams }.

const OTHER_SEATS = {
  3: ["West", "East"],
  4: ["West", "North", "East"],
  5: ["SW", "NW", "NE", "SE"],
  6: ["SW", "NW", "North", "NE", "SE"],
};

const initials = (name) => name.replace(/[a-z]/g, "");

// The person has seat 0, which is in team 0.
export function namesInPlay(frame) {
  const places = ["You", ...OTHER_SEATS[frame.seats.length]];
  const teams = frame.scores.map((_, team) => places.filter((_, seat) => frame.seats[seat].team === team));
  const [, ...partners] = teams[0];

  function seatName(place) {
    if (!partners.includes(place)) return place;
    return partners.length === 1 ? "Partner" : `Partner ${initials(place)}`;
  }

  function teamName(members, team) {
    if (members.length === 1) return members[0];
    if (team === 0) return "Us";
    return teams.length === 2 ? "Them" : members.map(initials).join(" + ");
  }

  return { seats: places.map(seatName), teams: teams.map(teamName) };
}

// `players` has a record's name for each seat, or is null.
export function namesInReplay(frame, players) {
  return {
    seats: frame.seats.map((_, seat) => (players?.[seat] ? `${seat}: ${players[seat]}` : `Seat ${seat}`)),
    teams: frame.scores.map((_, team) => `Team ${team}`),
  };
}
