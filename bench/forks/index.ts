// Right labels for each rollout, on a game whose true values are known. The baseline plays every answer 16 times on
// shared seeds, and labels a turn if the paired 95% interval excludes 0.

import { meanBy, range, sumBy } from 'es-toolkit';
import type { Agent } from '../../src/agents/agent.js';
import { playOut } from '../../src/arena/play.js';
import { recordOf } from '../../src/arena/record.js';
import { rewind } from '../../src/arena/rewind.js';
import { loadOwnGame } from '../../src/config/own-game.js';
import { Random } from '../../src/games/random.js';
import { evidenceIn, type ForkResult, judgeFork } from '../../src/labels/fork-test.js';
import { playFork } from '../../src/labels/forks.js';
import { compare } from '../../src/lib/intervals.js';
import { packagePath } from '../../src/lib/package.js';
import type { WorkTools } from '../../src/stage/performer.js';
import type { GameOutline } from '../../src/store/games.js';
import { rounded } from '../support/command.js';
import { playerOf, valueOfLeaving } from './nim.js';

const [GAMES, TURNS_PER_GAME, ALTERNATIVES, ROLLOUTS] = [1500, 2, 3, 16];
const { game: nim } = loadOwnGame(packagePath('templates/game/game.ts'));
const tools: WorkTools = {
  journal: { once: (_key, call) => call(), forget: async () => {} },
  halt: new AbortController().signal,
};

async function fixedRollouts(
  game: GameOutline,
  turn: number,
  answers: string[],
  players: Agent[],
): Promise<ForkResult> {
  const rounds = [];
  for (const round of range(ROLLOUTS)) {
    const rewards: number[] = [];
    for (const answer of answers) {
      const { match, decision } = await rewind(nim, game, turn);
      await match.apply([(decision.parse(answer) as { move: never }).move]);
      await playOut(match, players, new Random(game.game.game_id, turn, round).below(2 ** 47), tools);
      rewards.push(match.outcome?.rewards[decision.seat - 1] as number);
    }
    rounds.push({ given: rewards[0] as number, others: meanBy(rewards.slice(1), Number) });
  }
  const { diff_low, diff_high } = compare(
    rounds.map(({ given, others }) => ({ candidate: [given, 1], baseline: [others, 1] })),
  );
  return (diff_low ?? 0) > 0 ? 'better' : (diff_high ?? 0) < 0 ? 'worse' : 'flat';
}

async function measure(skill: number) {
  const [player, leaving] = [playerOf(skill), valueOfLeaving(skill)];
  const players = [player, player];
  const forks: { truth: ForkResult; methods: Record<string, { result?: ForkResult; rollouts: number }> }[] = [];
  for (const seed of range(GAMES)) {
    const random = new Random(skill, seed);
    const options = { stones: 5 + random.below(17) };
    const match = nim.start(options, seed);
    const seated = players.map(({ name }) => ({ agent: name, agent_id: null }));
    const provenance = { game_id: `${skill}/${seed}`, seed, source: 'battle', origin: null } as const;
    const game = recordOf(nim, options, match, await playOut(match, players, seed, tools), seated, provenance);
    for (const turn of random.shuffled(game.turns).slice(0, TURNS_PER_GAME)) {
      const fork = {
        id: `${turn.game_id}/${turn.turn}`,
        rules: nim,
        effectOf: JSON.stringify,
        game,
        turn,
        promptDigest: '',
      };
      const rows = await playFork(
        { ...fork, sampler: player, players, alternatives: ALTERNATIVES, rollouts: ROLLOUTS },
        tools,
      );
      if (rows.length < 2) continue;
      const answers = rows.map(({ response }) => response as string);
      const stones = options.stones - sumBy(game.turns.slice(0, turn.turn - 1), ({ move }) => JSON.parse(move).take);
      const [given = 0, ...others] = answers.map((answer) => leaving(stones - Number(JSON.parse(answer).take)));
      const gain = given - meanBy(others, Number);
      forks.push({
        truth: Math.abs(gain) < 1e-9 ? 'flat' : gain > 0 ? 'better' : 'worse',
        methods: {
          fixed: { result: await fixedRollouts(game, turn.turn, answers, players), rollouts: ROLLOUTS * rows.length },
          sequential: {
            result: judgeFork(evidenceIn(rows), ROLLOUTS),
            rollouts: sumBy(rows, ({ rewards }) => rewards.length),
          },
        },
      });
    }
  }
  const [fixed, sequential] = ['fixed', 'sequential'].map((method) => {
    const labelled = forks.filter(({ methods }) => methods[method]?.result !== 'flat');
    const right = labelled.filter(({ truth, methods }) => methods[method]?.result === truth).length;
    const rollouts = sumBy(forks, ({ methods }) => methods[method]?.rollouts ?? 0);
    const wrong = labelled.length - right;
    return {
      skill,
      method,
      forks: forks.length,
      rollouts,
      right,
      wrong,
      right_per_1000: rounded((1000 * right) / rollouts, 1),
    };
  });
  const ratio = rounded((sequential?.right_per_1000 ?? 0) / (fixed?.right_per_1000 ?? 0));
  return [fixed, { ...sequential, ratio }];
}

const rows = [];
for (const skill of [0, 0.5, 0.8]) rows.push(...(await measure(skill)));
console.table(rows);
console.log(JSON.stringify(rows));
