// The few entry points for programs, each a thin face on what the stages use.

import type { z } from 'zod';
import type { Agent } from '../agents/agent.js';
import { Endpoint, modelAgent, OUTSIDE_A_RUN } from '../agents/endpoint.js';
import { agentSpec, isRemote } from '../agents/spec.js';
import { promptEditor } from '../agents/wording.js';
import { playOut } from '../arena/play.js';
import type { Match, Outcome } from '../games/game.js';
import { InputError } from '../lib/errors.js';
import { validate } from '../lib/validate.js';
import type { Parameters } from '../store/duckdb.js';
import { type GameOutline, readGames } from '../store/games.js';
import { queryReadOnly } from '../store/read-only.js';
import { type GameFilter, matchingGames } from '../store/selection.js';
import { Workspace } from '../store/workspace.js';

/** A model behind the OpenAI protocol, described as under a config's `agents`. It has no budget. */
export function endpointAgent(name: string, settings: z.input<typeof agentSpec>): Agent {
  const spec = validate(agentSpec, settings, `agent "${name}"`);
  if (!isRemote(spec)) throw new InputError(`agent "${name}": type: expected openai, azure or compatible`);
  if (spec.code) throw new InputError(`agent "${name}": code is for a config's agents: here, write an Agent instead`);
  return { ...modelAgent(name, new Endpoint(name, spec, OUTSIDE_A_RUN)), edit: promptEditor(spec) };
}

/** Plays a match to its end, with an agent for each seat. Nothing is stored, so nothing survives a crash. */
export async function playMatch(match: Match, agents: Agent[], seed = 0): Promise<Outcome> {
  if (agents.length !== match.seats.length)
    throw new InputError(`The match has ${match.seats.length} seats, and there are ${agents.length} agents`);
  await playOut(match, agents, seed, {
    journal: { once: (_key, call) => call(), forget: async () => {} },
    halt: OUTSIDE_A_RUN.signal,
  });
  return match.outcome as Outcome;
}

export interface WorkspaceReader {
  /** DuckDB's SQL over the views. `$name` takes a parameter. */
  query<Row = Record<string, unknown>>(sql: string, parameters?: Parameters): Promise<Row[]>;
  /** Whole games but for their prompts, in no fixed order. */
  games(filter?: GameFilter): AsyncGenerator<GameOutline>;
}

export function openWorkspace(folder: string): WorkspaceReader {
  const workspace = Workspace.open(folder);
  if (!workspace.exists) throw new InputError(`There is no workspace at ${workspace.root}`);
  return {
    query: (sql, parameters) => queryReadOnly(workspace.root, sql, parameters),
    async *games(filter) {
      for await (const some of readGames(workspace, await matchingGames(workspace, filter))) yield* some;
    },
  };
}
