import { createContext, useContext } from 'react';
import { type PlayerWords, wordsIn } from '../../../agents/player-words.js';

/** A player's pages are in their table's language, and all others in English. */
export const Language = createContext('en');

export const useWords = (): PlayerWords => wordsIn(useContext(Language));
