import { createElement } from 'react';
import type { Skin } from '../../../skins/skin.js';
import { hourOf, type SeenEvent } from './knowledge.js';
import { Narration } from './narration.js';
import { Table } from './table.js';
import { en, type Words, zh } from './words.js';
import './werewolf.css';

const skinIn = (words: Words): Skin<SeenEvent> => ({
  Table: (props) => createElement(Table, { ...props, words }),
  Event: (props) => createElement(Narration, { ...props, words }),
  // The table shows everyone's roles, and the inspector a voter's notes.
  shows: (event, viewer) => (event.type === 'role' ? event.seat === viewer : event.type !== 'note'),
  speakerOf: (event) => ('seat' in event && event.type !== 'role' ? event.seat : undefined),
  chapterOf: (at) => words.hour(hourOf(at)),
  tell: ({ target }) => words.votes(target),
  roleName: words.role,
});

export const skin: Skin<SeenEvent> = { ...skinIn(en), translations: { zh: skinIn(zh) } };
