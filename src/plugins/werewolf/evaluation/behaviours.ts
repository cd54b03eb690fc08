import type { Measure } from '../../../evaluation/measures.js';
import type { GameOutline } from '../../../store/games.js';
import { isSpecial } from '../game/options.js';
import { type TurnFacts, turnFactsOf } from '../labels/turn-facts.js';

const cache = new WeakMap<GameOutline, TurnFacts[]>();

function factsOf(game: GameOutline): TurnFacts[] {
  if (!cache.has(game)) cache.set(game, turnFactsOf(game));
  return cache.get(game) as TurnFacts[];
}

/** A fallback move is not the agent's own, so it counts towards no behaviour. */
const behaviour = (
  metric: string,
  chance: (turn: TurnFacts) => boolean,
  hit: (turn: TurnFacts) => boolean,
  better: Measure['better'] = 'higher',
): Measure => ({
  metric,
  better,
  sides: ['village'],
  count: ({ game, turns }) => {
    const facts = turns.map(({ turn }) => factsOf(game)[turn - 1] as TurnFacts);
    const chances = facts.filter((turn) => !turn.fallback && chance(turn));
    return [chances.filter(hit).length, chances.length];
  },
});

const onWolf = (turn: TurnFacts): boolean => turn.targetRole === 'werewolf';
const isVote = (turn: TurnFacts): boolean => turn.step === 'vote';
const laterGuard = (turn: TurnFacts): boolean => turn.step === 'guard' && turn.day > 0;

export const WEREWOLF_BEHAVIOURS: Measure[] = [
  behaviour('votes_on_wolves', isVote, onWolf),
  behaviour('abstentions', isVote, (turn) => turn.target === null, 'lower'),
  behaviour('seer_finds_wolf', (turn) => turn.step === 'seer' && turn.day > 0, onWolf),
  behaviour(
    'first_night_saves',
    (turn) => turn.step === 'witch' && turn.day === 0 && turn.victim !== null,
    (turn) => turn.potion === 'heal',
  ),
  behaviour('poison_accuracy', (turn) => turn.potion === 'poison', onWolf),
  behaviour('guard_accuracy', laterGuard, (turn) => isSpecial(turn.targetRole)),
  behaviour('guard_protects_wolf', laterGuard, onWolf, 'lower'),
];
