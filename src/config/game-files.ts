import { isPlainObject } from 'es-toolkit';
import { validate } from '../formats/validate.js';
import { readWordPairs } from '../formats/word-pairs.js';
import { readYamlFile } from '../formats/yaml-file.js';
import { taskLists } from '../games/puzzles/tasks.js';

/** Puts the content of a file of pairs or tasks in place of its path, so that a run keeps it whatever becomes of the file. */
export function inlineGameFiles(settings: Record<string, unknown>): void {
  const { game } = settings;
  if (!isPlainObject(game) || game.module) return;
  if (game.name === 'spy' && typeof game.pairs === 'string') game.pairs = readWordPairs(game.pairs);
  if (game.name === 'puzzles' && typeof game.tasks === 'string') {
    const { value, where } = readYamlFile(game.tasks);
    game.tasks = validate(taskLists, value, where);
  }
}
