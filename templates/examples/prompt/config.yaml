# Two prompts on one model meet in Werewolf. It needs OPENAI_API_KEY; any other type of model works too.
#   makto prompts config.yaml --agent wary
#   makto eval wary plain --config config.yaml
seed: 1
game: { board: 7p_seer_witch, language: en }

agents:
  plain: { type: openai, model: gpt-4o-mini }
  wary:
    type: openai
    model: gpt-4o-mini
    system_prompt: ./wary.md
    wording: ./wording.yaml

# Enough to see it work. A difference of ten points takes about 200 to show.
evaluation: { pairs: 2 }
