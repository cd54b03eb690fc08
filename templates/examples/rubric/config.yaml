# A judge checks scripted Werewolf speeches by a rubric of your own. It needs OPENAI_API_KEY; any other type of model works too.
#   makto battle config.yaml
#   makto verify --config config.yaml
#   makto labels try --judge --config config.yaml
seed: 1
game: { board: 7p_seer_witch, language: en }

battle:
  games: 4
  seating: { self_play: flawed }

agents:
  judge: { type: openai, model: gpt-4o-mini }

verification:
  judge: judge
  rubric: ./rubric.md
  reject_on: [contradiction, poor_reasoning]
