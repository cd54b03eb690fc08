# The standard suite of Explorer and ORBIT (arXiv 2602.04089): five games to train on, and three that are held out.
train_tasks:
  - { env_id: rockpaperscissors, min_dom: 0.4, max_turns_per_episode: 5, total_step_cap: 15 }
  - { env_id: game:Minesweeper-v0-only-reveal, max_turns_per_episode: 8, total_step_cap: 24 }
  - { env_id: game:Hangman-v0-easy, max_turns_per_episode: 10, total_step_cap: 30 }
  - { env_id: game:Wordle-v0-hard, max_turns_per_episode: 10, total_step_cap: 30 }
  - { env_id: game:Blackjack-v0, max_turns_per_episode: 4, total_step_cap: 12 }

val_tasks:
  - env_id: maze
    shapes: [[6, 6], [7, 6], [7, 7], [6, 7]]
    shortest_path_min_length: 7
    shortest_path_max_length: 8
    max_turns_per_episode: 9
    total_step_cap: 27
    test_size: 256
  - env_id: game:Mastermind-v0-random
    code_length: 3
    num_numbers: 6
    duplicate_numbers: false
    max_turns_per_episode: 3
    total_step_cap: 9
    test_size: 256
  - { env_id: grid, n: 4, m: 4, max_turns_per_episode: 9, total_step_cap: 27, test_size: 256 }
