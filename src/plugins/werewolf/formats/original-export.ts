import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { AMONG_GAMES, type GameOutline, readGames, type StoredTurn } from '../../../store/games.js';
import { type Pseudonyms, underPseudonyms } from '../../../store/people.js';
import type { Workspace } from '../../../store/workspace.js';
import type { Move } from '../game/events.js';
import { eventsIn } from '../labels/turn-facts.js';
import { originalLogOf, originalRole } from './original-entries.js';
import { FALLBACK_ATTEMPT } from './original-players.js';
import { PROVENANCE_FILE, provenanceOf } from './provenance.js';

/** Writes games as the original release's runners do. */
export async function exportOriginal(
  workspace: Workspace,
  gameIds: string[],
  out: string,
  pseudonyms: Pseudonyms = new Map(),
): Promise<void> {
  const written = new Map<string, number>();
  for await (const games of readGames(workspace, gameIds)) {
    const rows = await workspace.query<{ place: string; prompt: string }>(
      `SELECT game_id || '/' || turn AS place, messages[-1].content AS prompt FROM turns WHERE ${AMONG_GAMES}`,
      { games: games.map(({ game }) => game.game_id) },
    );
    const prompts = new Map(rows.map(({ place, prompt }) => [place, prompt]));
    for (const stored of games) {
      const game = { ...stored, seats: underPseudonyms(stored.seats, pseudonyms) };
      const matchup = matchupFolder(game);
      const number = (written.get(matchup) ?? 0) + 1;
      written.set(matchup, number);
      const folder = join(out, matchup, `game_${number}`);
      await mkdir(folder, { recursive: true });
      const save = (name: string, value: unknown) => writeFile(join(folder, name), JSON.stringify(value, null, 2));
      await save('game_log.json', originalLogOf(eventsIn(game)));
      await save(PROVENANCE_FILE, provenanceOf(game));
      const agents = game.seats.map(({ seat, role, agent }) => ({ id: seat, role: originalRole(role), model: agent }));
      if (!matchup) await save('roles_model_assignment.json', agents);
      for (const { seat, role } of game.seats) {
        const turns = game.turns.filter((turn) => turn.seat === seat);
        const lines = turns.map(
          (turn) => `${JSON.stringify(playerLine(turn, role, prompts.get(`${turn.game_id}/${turn.turn}`)))}\n`,
        );
        await writeFile(join(folder, `Player_${seat}.jsonl`), lines.join(''));
      }
    }
  }
}

/** Empty for a mixed table, or for agents whose names a folder cannot hold: those are listed in a file instead. */
function matchupFolder({ seats }: GameOutline): string {
  const [wolves, village] = ['werewolves', 'village'].map((side) => {
    const [agent = '', other] = new Set(seats.filter((seat) => seat.side === side).map((seat) => seat.agent));
    return other === undefined && /^[\w.-]{1,100}$/.test(agent) && !agent.includes('_vs_v-') ? agent : undefined;
  });
  return wolves && village ? `w-${wolves}_vs_v-${village}` : '';
}

function playerLine(turn: StoredTurn, role: string, prompt = ''): object {
  const { seat, phase, kind, response, fallback, attempts } = turn;
  const move: Move = JSON.parse(turn.move);
  const action = move.speech ?? actionText(kind === 'vote' ? kind : role, move);
  const reasons = {
    action: { action_reason: move.reason },
    vote: { note: move.notes, vote_reason: move.reason },
    speech: {},
  };
  return {
    phase,
    message: phase,
    player_id: seat,
    role: originalRole(role),
    prompt,
    response: fallback ? action : (response ?? ''),
    action,
    gen_times: fallback ? FALLBACK_ATTEMPT : attempts,
    ...reasons[kind],
  };
}

/** The original's own spelling, spaces included. */
function actionText(actor: string, { target, potion }: Move): string {
  const named = target ?? '否';
  if (actor === 'vote') return `{'投票': '${named}'}`;
  if (actor === 'hunter') return target ? `射杀${target}号玩家` : '不进行射杀';
  if (actor === 'witch')
    return `{'解药': '${potion === 'heal' ? named : '否'}', '毒药': '${potion === 'poison' ? named : '否'}'}`;
  return `{'${{ werewolf: '杀害', seer: '查验', guard: '守卫' }[actor]}':'${named}'}`;
}
