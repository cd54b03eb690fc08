import { type Context, Hono } from 'hono';
import { HTTPException } from 'hono/http-exception';
import { z } from 'zod';
import { overrule, overruleRequest } from '../labels/overrules.js';
import { validate } from '../lib/validate.js';
import { cancelRun, readRun } from '../runs/history.js';
import { peopleIn, pseudonymsIn, underPseudonyms } from '../store/people.js';
import { Workspace } from '../store/workspace.js';
import type { Gate } from './access.js';
import { conversationOf, datasetPage, listDatasets, rowSearch, searchRows } from './data/datasets.js';
import { facetsOf, gameSearch, searchGames } from './data/games.js';
import { leaderboardQuery, leaderboards } from './data/leaderboard.js';
import { paged, paging } from './data/paging.js';
import { forGuests, replayOf } from './data/replay.js';
import { listRuns, runPage } from './data/runs.js';
import { deal, tableRequest } from './play/dealing.js';
import { lobbyPage } from './play/lobby.js';
import { Players, playerAction } from './play/players.js';
import { desksOf, type Tables } from './play/tables.js';
import { savedGame } from './saved-game.js';

const queryOf = <Query>(schema: z.ZodType<Query>, { req }: Context): Query =>
  validate(schema, req.query(), 'The address');

async function bodyOf<Body>(schema: z.ZodType<Body>, { req }: Context): Promise<Body> {
  return validate(schema, await req.json().catch(() => undefined), 'The request');
}

function found<Value>(what: string, value: Value | undefined): Value {
  if (value === undefined) throw new HTTPException(404, { message: `There is no such ${what}.` });
  return value;
}

/** All that a player's link reaches. */
export function seatRoutes(tables: Tables): Hono {
  const players = new Players(tables);
  return new Hono()
    .get('/:key', (c) => c.json(found('seat', players.page(c.req.param('key')))))
    .get('/:key/replay', async (c) => {
      const game = found('finished game', players.page(c.req.param('key'))?.game_id);
      return c.json(forGuests(found('game', await replayOf(tables.workspace, game))));
    })
    .post('/:key', async (c) => c.json(found('seat', players.act(c.req.param('key'), await bodyOf(playerAction, c)))));
}

export function hostRoutes(tables: Tables, gate: Gate, origin: () => string | undefined): Hono {
  const { workspace, host } = tables;
  return new Hono()
    .get('/tables', (c) => c.json(lobbyPage(tables, origin())))
    .get('/people', async (c) => c.json(await peopleIn(workspace)))
    .post('/tables', async (c) => {
      const run = await deal(workspace, host, await bodyOf(tableRequest, c));
      tables.play(run);
      gate.admitHost(c);
      return c.json({ run_id: run.id });
    })
    .post('/tables/:id/resume', (c) => {
      tables.resume(found('table', readRun(workspace, c.req.param('id'))));
      return c.json({});
    })
    .post('/tables/:id/away', async (c) => {
      const { name } = await bodyOf(z.strictObject({ name: z.string() }), c);
      const desks = desksOf(workspace, found('table', readRun(workspace, c.req.param('id'))));
      found(
        'person',
        desks.find((desk) => desk.name === name),
      ).isAway = true;
      return c.json({});
    });
}

export function ownerRoutes(workspace: Workspace): Hono {
  const leaderboardFor = leaderboards(workspace);
  // Warms the cache. If this fails, the first request for the leaderboard reports the error.
  leaderboardFor({}).catch(() => {});
  return new Hono()
    .get('/workspace', (c) => c.json({ root: workspace.root }))
    .get('/runs', async (c) => c.json(await paged(queryOf(paging, c), (page) => listRuns(workspace, page))))
    .get('/runs/:id', async (c) => c.json(found('run', await runPage(workspace, c.req.param('id')))))
    .post('/runs/:id/cancel', (c) => {
      cancelRun(workspace, c.req.param('id'));
      return c.json({});
    })
    .get('/facets', async (c) => c.json(await facetsOf(workspace)))
    .get('/games', async (c) => c.json(await paged(queryOf(gameSearch, c), (search) => searchGames(workspace, search))))
    .get('/games/:id', async (c) => c.json(found('game', await replayOf(workspace, c.req.param('id')))))
    .get('/games/:id/html', async (c) => {
      const replay = found('game', await replayOf(workspace, c.req.param('id')));
      c.header('content-disposition', `attachment; filename="game-${encodeURIComponent(replay.game.game_id)}.html"`);
      const pseudonyms = c.req.query('pseudonyms') === undefined ? new Map() : await pseudonymsIn(workspace);
      return c.html(savedGame({ ...replay, seats: underPseudonyms(replay.seats, pseudonyms) }));
    })
    .post('/overrules', async (c) => {
      await overrule(Workspace.create(workspace.root), await bodyOf(overruleRequest, c));
      return c.json({});
    })
    .get('/datasets', (c) => c.json(listDatasets(workspace)))
    .get('/datasets/:id', async (c) => c.json(found('dataset', await datasetPage(workspace, c.req.param('id')))))
    .get('/datasets/:id/rows', async (c) =>
      c.json(await paged(queryOf(rowSearch, c), (search) => searchRows(workspace, c.req.param('id'), search))),
    )
    .get('/datasets/:id/row', async (c) =>
      c.json(found('row', await conversationOf(workspace, c.req.param('id'), c.req.query('id') ?? ''))),
    )
    .get('/leaderboard', async (c) => c.json(await leaderboardFor(queryOf(leaderboardQuery, c))));
}
