// The original release's logs cannot say which game they are of, so an export puts that in a file beside each.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import { digest } from '../../../lib/digest.js';
import { parseJson, readTextFile } from '../../../lib/text-file.js';
import { validate } from '../../../lib/validate.js';
import type { GameOutline } from '../../../store/games.js';
import { isPerson } from '../../../store/people.js';
import type { Move } from '../game/events.js';

export const PROVENANCE_FILE = 'makto.json';

const provenance = z.object({
  game_id: z.string().regex(/^\w+$/),
  source: z.enum([
    'expert',
    'original',
    'demonstration',
    'battle',
    'rollout',
    'validation',
    'promotion',
    'evaluation',
    'study',
  ]),
  seed: z.int().nullable(),
  settings: z.record(z.string(), z.unknown()),
  agent_ids: z.array(z.string().nullable()),
  /** The seats that people held, and the stand-in of each turn that had one. */
  people: z.array(z.int()).default([]),
  stand_ins: z.record(z.string(), z.string()).default({}),
  /** Shows whether the log is still of that game. */
  play: z.string(),
});
export type Provenance = z.infer<typeof provenance>;

type Play = {
  seats: readonly Pick<GameOutline['seats'][number], 'seat' | 'role' | 'side'>[];
  turns: Pick<GameOutline['turns'][number], 'phase' | 'seat' | 'move'>[];
};

/** What was dealt and played, whoever played it and however it was saved. */
export const playOf = ({ seats, turns }: Play): [unknown[], unknown[]] => [
  seats.map(({ seat, role, side }) => ({ seat, role, side })),
  turns.map(({ phase, seat, move }) => {
    const { target, potion, speech }: Move = JSON.parse(move);
    return [phase, seat, target, potion, speech];
  }),
];

export function provenanceOf(outline: GameOutline): Provenance {
  const { game_id, source, seed, options } = outline.game;
  const { recorded: _recorded, ...settings } = JSON.parse(options);
  const agent_ids = outline.seats.map(({ agent_id }) => agent_id);
  const people = outline.seats.filter(isPerson).map(({ seat }) => seat);
  const stand_ins = Object.fromEntries(
    outline.turns.flatMap(({ turn, stand_in }) => (stand_in ? [[turn, stand_in]] : [])),
  );
  return { game_id, source, seed, settings, agent_ids, people, stand_ins, play: digest(...playOf(outline)) };
}

export function readProvenance(folder: string): Provenance | undefined {
  const path = join(folder, PROVENANCE_FILE);
  return existsSync(path) ? validate(provenance, parseJson(readTextFile(path, 1), path), path) : undefined;
}
