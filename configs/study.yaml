# A first study with no model or key: three people at a table with four scripted players. See docs/studies.md.
game: { board: 7p_seer_witch, language: en }
study:
  people: [P1, P2, P3]
  models: [sensible]
  games: 2
  consent: Your moves and speeches are stored for research. You can leave at any time.
  turn_clock_s: 180
