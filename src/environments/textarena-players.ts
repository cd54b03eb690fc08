/** TextArena states a game's players only by refusing other numbers. These are its games that are not for two. */
const GAMES_BY_PLAYERS = {
  1: `2048 BabyAiText Bandit Blackjack Countdown Crosswords Cryptarithm FifteenPuzzle FrozenLake GuessTheNumber GuessWho
      Hangman Klondike LightsOut LogicPuzzle Mastermind Minesweeper PegJump RushHour Secretary Set Slitherlink Sokoban
      Sudoku ThreeCardMonte TowerOfHanoi TwentyQuestions UltimateTexasHoldem WordLadder WordSearch Wordle`,
  3: 'CharacterConclave PublicGoodsGame ThreePlayerGOPS ThreePlayerIPD ThreePlayerTicTacToe',
  4: 'Codenames MarketEntryGame SettlersOfCatan Taboo',
  6: 'SecretMafia',
};

export function usualPlayers(id: string): number {
  const [game = ''] = id.split('-v');
  return Number(Object.entries(GAMES_BY_PLAYERS).find(([, games]) => games.split(/\s+/).includes(game))?.[0] ?? 2);
}
