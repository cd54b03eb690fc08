import { partition, range } from 'es-toolkit';
import { type Setup, setupFor } from '../arena/schedule.js';
import type { Seat } from '../games/game.js';
import { Random } from '../games/random.js';
import type { Study, StudyConfig } from './settings.js';

export interface Deal {
  setup: Setup;
  /** The name of whoever holds each seat. */
  seats: string[];
  /** How many of the seats are for people. In teams, that may be more than there are. */
  places: number;
}

/** One game of a study, counted from 1. Those who are `absent` get a seat only if there are not enough others. */
export function dealOf(config: StudyConfig, round: number, absent: string[] = []): Deal {
  const [{ people, models, seating }, { game }] = [config.study as Study, config.plugin];
  const setup = setupFor(config, 'study', round - 1);
  const { seats } = game.start(setup.options, setup.seed);
  const random = new Random(setup.seed, 'study seats');
  const side = game.sides[(round - 1) % game.sides.length];
  const shuffled: Seat[] = random.shuffled([...seats]);
  const theirs = seating === 'teams' ? shuffled.filter((seat) => seat.side === side) : shuffled.slice(0, people.length);
  const others = shuffled.filter((seat) => !theirs.includes(seat));
  const drawn = partition(random.shuffled(people), (name) => !absent.includes(name)).flat();
  // With fewer seats than models, each game begins further down their list.
  const machines = range(others.length).map((place) => models[((round - 1) * others.length + place) % models.length]);
  const holderOf = (seat: Seat) =>
    theirs.includes(seat) ? drawn[theirs.indexOf(seat)] : machines[others.indexOf(seat)];
  return { setup, seats: seats.map(holderOf) as string[], places: theirs.length };
}
