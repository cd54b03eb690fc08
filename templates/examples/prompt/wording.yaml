# Each passage is replaced wherever the game writes it. {name} stands for some words, and {...} for any number of lines.
- replace: It is your turn to speak.
  with: It is your turn to speak. Name one player whom you suspect, and give your evidence.

- replace: "You are player {seat}. Your role: {role}."
  with: "You sit in seat {seat}, and your secret role is {role}."
