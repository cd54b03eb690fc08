import { capitalised } from '../../../skins/words.js';
import type { Fate, Hour, SeenEvent } from './knowledge.js';

export interface Words {
  sentence(event: SeenEvent): string;
  hour(hour: Hour): string;
  role(role: string): string;
  seat(seat: number): string;
  fate(fate: Fate): string;
  /** Short enough to stand under a token. */
  fates: Record<Fate['cause'], string>;
  /** Some voters, and whom they chose. */
  tally(seats: number[], target: number | null): string;
  votes(target: number | null): string;
  ballots: { label: string; corner: string };
}

const named = (seat: number | null): string => String(seat ?? 'nobody');
const LISTS = new Intl.ListFormat('en-GB');
const listed = (seats: number[]): string => LISTS.format(seats.map(String));

export const en: Words = {
  sentence(event) {
    switch (event.type) {
      case 'role':
        return `Seat ${event.seat} is dealt the role of ${capitalised(event.role)}.`;
      case 'pack':
        return `The pack is ${listed(event.seats)}.`;
      case 'pick':
        return `names ${named(event.target)}`;
      case 'attack':
        return `The wolves attack ${named(event.target)}.`;
      case 'check':
        return `checks ${named(event.target)}${event.target === null ? '' : event.wolf ? ': a Werewolf' : ': not a Werewolf'}`;
      case 'protect':
        return `protects ${named(event.target)}`;
      case 'potion':
        return event.potion ? `${event.potion}s ${event.target}` : 'uses no potion';
      case 'shot':
        return `shoots ${named(event.target)}`;
      case 'dawn':
        return `Dawn of day ${event.day}: ${listed(event.dead) || 'nobody'} died in the night.`;
      case 'floor':
        return `${event.pk ? 'PK round. ' : ''}Speaking order: ${event.order.join(', ')}.`;
      case 'ballot':
        return `${capitalised(named(event.expelled))} is expelled${event.tied.length > 0 ? `: ${listed(event.tied)} are tied` : ''}.`;
      case 'end':
        return event.winner === 'draw' ? 'The last day has passed, so the game is a draw.' : `The ${event.winner} won.`;
      case 'speech':
      case 'note':
        return event.text || '(says nothing)';
    }
  },
  hour: ({ night, number }) => `${night ? 'Night' : 'Day'} ${number}`,
  role: capitalised,
  seat: (seat) => `Seat ${seat}`,
  fate: ({ cause, day }) => `${cause} ${cause === 'died' ? 'night' : 'day'} ${day}`,
  fates: { died: 'died', shot: 'shot', expelled: 'expelled' },
  tally: (seats, target) => `${listed(seats)} ${target === null ? 'abstained' : `voted for ${target}`}`,
  votes: (target) => (target === null ? 'abstains' : `votes for ${target}`),
  ballots: { label: 'Who voted for whom', corner: 'Votes by' },
};

const numbered = (seats: number[]): string => seats.map((seat) => `${seat}号`).join('、');
const ROLES: Record<string, string> = {
  werewolf: '狼人',
  villager: '村民',
  seer: '预言家',
  witch: '女巫',
  guard: '守卫',
  hunter: '猎人',
  cleared: '好人',
};
const FATES = { died: '死亡', shot: '中枪', expelled: '被放逐' };

export const zh: Words = {
  sentence(event) {
    switch (event.type) {
      case 'role':
        return `${event.seat}号的身份是${zh.role(event.role)}。`;
      case 'pack':
        return `狼队成员：${numbered(event.seats)}。`;
      case 'pick':
        return event.target === null ? '没有提名' : `提名${event.target}号`;
      case 'attack':
        return event.target === null ? '狼人没有袭击任何人。' : `狼人袭击了${event.target}号。`;
      case 'check':
        return event.target === null ? '没有查验' : `查验${event.target}号：${event.wolf ? '是' : '不是'}狼人`;
      case 'protect':
        return event.target === null ? '没有保护任何人' : `保护${event.target}号`;
      case 'potion':
        return event.potion ? `对${event.target}号用了${event.potion === 'heal' ? '解药' : '毒药'}` : '没有用药';
      case 'shot':
        return event.target === null ? '没有开枪' : `开枪带走了${event.target}号`;
      case 'dawn':
        return `第${event.day}天天亮：昨夜${numbered(event.dead) || '无人'}死亡。`;
      case 'floor':
        return `${event.pk ? 'PK轮' : ''}发言顺序：${numbered(event.order)}。`;
      case 'ballot':
        return `${event.tied.length > 0 ? `${numbered(event.tied)}平票，` : ''}${event.expelled === null ? '无人' : `${event.expelled}号`}被放逐。`;
      case 'end':
        return { draw: '最后一天已过，本局平局。', village: '好人获胜。', werewolves: '狼人获胜。' }[event.winner];
      case 'speech':
      case 'note':
        return event.text || '（没有发言）';
    }
  },
  hour: ({ night, number }) => `第${number}${night ? '夜' : '天'}`,
  role: (role) => ROLES[role] ?? role,
  seat: (seat) => `${seat}号`,
  fate: ({ cause, day }) => `第${day}${cause === 'died' ? '夜' : '天'}${FATES[cause]}`,
  fates: FATES,
  tally: (seats, target) => `${numbered(seats)}${target === null ? '弃票' : `投给${target}号`}`,
  votes: (target) => (target === null ? '弃票' : `投给${target}号`),
  ballots: { label: '投票记录', corner: '投票人' },
};
