import { basename, dirname, join } from 'node:path';
import { zipWith } from 'es-toolkit';
import { InputError } from '../../../lib/errors.js';
import { type Choice, type Moment, type Move, phaseOf, type Skill } from '../game/events.js';
import type { Role } from '../game/options.js';
import { mostNamed } from '../game/table.js';
import { en } from '../game/wording/en.js';
import type { Wording } from '../game/wording/wording.js';
import { zh } from '../game/wording/zh.js';
import { dealOf, type FileEvent, readEventFile, requireEvent } from './event-file.js';
import { EXPERT_ROLES, expertEvents as schemas } from './expert-events.js';
import { ExpertNotes } from './expert-notes.js';
import { withoutHindsight } from './hindsight.js';
import { type Claim, type ForeignGame, optionsFor, type RecordedMove } from './replay-record.js';

/** Reads `event_zh.json` or `event_en.json`, with the notes beside it. */
export function readExpertRecord(path: string): ForeignGame {
  const language = basename(path) === 'event_zh.json' ? 'zh' : 'en';
  const events = readEventFile(path);
  const roles = events.filter(({ name }) => name === 'roles').map((event) => event.read(schemas.roles));
  const dealt = roles.map(({ player, role }): [number, Role] => [player, EXPERT_ROLES[role] as Role]);
  const deal = dealOf(dealt, path);
  const end = requireEvent(events, 'end', path).where;
  const reader = new Reader(deal, { zh, en }[language], new ExpertNotes(join(dirname(path), `note_${language}.json`)));
  for (const event of events) reader.read(event);

  const { claims, speakers, lastDay } = reader;
  const moves = zipWith(reader.moves, withoutHindsight(reader.moves), (recorded, move) => ({ ...recorded, move }));
  return {
    source: 'expert',
    origin: dirname(path),
    options: optionsFor({ deal, speakers, unasked: {} }, { language, max_days: Math.max(10, lastDay + 1) }, path),
    agents: deal.map(() => 'expert'),
    moves,
    claims,
    end,
    silentPasses: ['wolf', 'witch', 'hunter'],
    details: (decision, move) => ({ response: move ? decision.write(move) : null }),
  };
}

/** A guess may list several roles, or none. Only one that names a wolf and nothing else is an accusation. */
function suspectsIn(prediction: Record<string, Role[]> | null | undefined): Pick<Move, 'suspects'> {
  const guesses = Object.entries(prediction ?? {}).filter(([, roles]) => roles.length > 0);
  const accused = guesses.filter(([, roles]) => roles.every((role) => role === 'werewolf'));
  return guesses.length > 0 ? { suspects: accused.map(([seat]) => Number(seat)) } : {};
}

class Reader {
  readonly moves: RecordedMove[] = [];
  readonly claims: Claim[] = [];
  readonly speakers: Record<string, number[]> = {};
  lastDay = 0;
  #round = { day: 0, pk: false };

  constructor(
    private readonly deal: Role[],
    private readonly wording: Wording,
    private readonly notes: ExpertNotes,
  ) {}

  read(event: FileEvent): void {
    const { where } = event;
    switch (event.name) {
      case 'end_rule':
        event.read(schemas.end_rule);
        break;
      case 'werewolf_night_discuss': {
        const { night, decision_kill } = event.read(schemas.werewolf_night_discuss);
        for (const [seat, target] of Object.entries(decision_kill))
          this.#addNightMove(where, 'wolf', night, { target }, Number(seat));
        break;
      }
      case 'werewolf_kill': {
        const { night, target_player } = event.read(schemas.werewolf_kill);
        this.claims.push({ where, about: { type: 'attack', day: night }, states: { target: target_player } });
        break;
      }
      case 'inquired': {
        const { night, player, is_werewolf } = event.read(schemas.inquired);
        this.#addNightMove(where, 'seer', night, { target: player });
        if (player !== null)
          this.claims.push({ where, about: { type: 'check', day: night }, states: { wolf: is_werewolf } });
        break;
      }
      case 'guard': {
        const { night, player } = event.read(schemas.nightMove);
        this.#addNightMove(where, 'guard', night, { target: player });
        break;
      }
      case 'healed':
      case 'poison':
        this.#readPotion(event);
        break;
      case 'shoot': {
        const { player, day, shoot_player, reason } = event.read(schemas.shoot);
        this.#add(where, { step: 'hunter', day: day.day, pk: false }, player, { target: shoot_player, reason });
        break;
      }
      case 'speech': {
        const { player, day, context } = event.read(schemas.speech);
        const phase = this.#add(where, { step: 'speech', ...day }, player, { target: null, speech: context });
        this.speakers[phase] = [...(this.speakers[phase] ?? []), player];
        break;
      }
      case 'speech_summary':
        this.#readSummary(event);
        break;
      case 'voted': {
        const { player, day, voted_to_player, reason, role_prediction } = event.read(schemas.voted);
        this.#round = day;
        const notes = day.pk ? '' : this.notes.digest(player, day.day);
        this.#add(where, { step: 'vote', ...day }, player, {
          target: voted_to_player,
          notes,
          reason,
          ...suspectsIn(role_prediction),
        });
        break;
      }
      case 'vote_results':
        this.#readTally(event);
        break;
      case 'end': {
        const winner = event.read(schemas.end).winner === 'villagers' ? 'village' : 'werewolves';
        this.claims.push({ where, about: { type: 'end' }, states: { winner } });
        break;
      }
    }
  }

  #add(where: string, moment: Moment, seat: number, move: Move): string {
    this.moves.push({ where, phase: phaseOf(moment), seat, move });
    this.lastDay = Math.max(this.lastDay, moment.day);
    return phaseOf(moment);
  }

  #addNightMove(where: string, step: Skill, day: number, choice: Choice, wolf?: number): void {
    const seat = wolf ?? this.deal.indexOf(step as Role) + 1;
    if (seat === 0) throw new InputError(`${where}: this game has no ${step}`);
    const reason =
      day === 0 ? this.wording.openingReason(step, choice) : this.notes.nightPlan(seat, day, choice.target);
    this.#add(where, { step, day, pk: false }, seat, { ...choice, reason });
  }

  /** The Witch's one move is recorded as an event for each potion that she holds. */
  #readPotion(event: FileEvent): void {
    const { night, player: target } = event.read(schemas.nightMove);
    const phase = phaseOf({ step: 'witch', day: night, pk: false });
    const other = this.moves.find((recorded) => recorded.phase === phase);
    if (other && target === null) return;
    if (other?.move.potion) throw new InputError(`${event.where}: the Witch may use only one potion a night`);
    if (other) this.moves.splice(this.moves.indexOf(other), 1);
    const potion = event.name === 'healed' ? 'heal' : 'poison';
    this.#addNightMove(event.where, 'witch', night, target === null ? { target } : { potion, target });
  }

  #readSummary(event: FileEvent): void {
    const { player, self_present, identity_label, call_for_vote } = event.read(schemas.speech_summary);
    const speech = this.moves.findLast(({ seat, move }) => seat === player && move.speech !== undefined);
    if (!speech) throw new InputError(`${event.where}: seat ${player} has made no speech to summarise`);
    const inWords = (roles: Role[]): string => roles.map((role) => this.wording.roles[role]).join('/');
    const labelled = Object.entries(identity_label ?? {}).filter(([, roles]) => roles.length > 0);
    speech.move.shown_role = inWords(self_present);
    speech.move.reads = labelled.map(([seat, roles]) => `${seat}: ${inWords(roles)}`).join('; ');
    speech.move.vote_call = call_for_vote?.filter(Boolean).join(', ') || this.wording.choice({ target: null });
  }

  /** Real tallies can differ from a player's own account of their vote. The account stands if the outcome is the same. */
  #readTally(event: FileEvent): void {
    const leaders = mostNamed(Object.values(event.read(schemas.vote_results).content ?? {}));
    const states = leaders.length === 1 ? { expelled: leaders[0] } : { expelled: null, tied: leaders };
    this.claims.push({ where: event.where, about: { type: 'ballot', ...this.#round }, states });
  }
}
