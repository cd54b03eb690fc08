# Two agents in code meet the plain model in Werewolf. It needs OPENAI_API_KEY; any other type of model works too.
#   makto eval note_taker plain --config config.yaml
#   makto eval majority plain --config config.yaml
seed: 1
game: { board: 7p_seer_witch, language: en }

agents:
  plain: { type: openai, model: gpt-4o-mini }
  note_taker: { type: openai, model: gpt-4o-mini, code: ./note-taker.ts }
  majority: { type: openai, model: gpt-4o-mini, code: ./majority.py, options: { samples: 3 } }

# Enough to see it work. A difference of ten points takes about 200 to show.
evaluation: { pairs: 2 }
