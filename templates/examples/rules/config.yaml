# Two label rules for Werewolf, tried on scripted games and then used for a dataset. It needs no key.
#   makto battle config.yaml
#   makto labels try --config config.yaml
#   makto dataset kto --config config.yaml
seed: 1
game: { board: 7p_seer_witch, language: en, style: terse }

battle:
  games: 100
  seating: { pool: { sensible: 1, flawed: 1 } }

labels: { rules: ./ballots.ts }
