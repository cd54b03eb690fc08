import { createServer } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { gunzipSync } from 'node:zlib';

/** As much of Weights & Biases' server as its client needs to start, feed and resume a run. */
export async function wandbServer() {
  const runs = new Map();
  function graphql({ query, variables }) {
    const name = variables?.name ?? variables?.input?.name;
    if (/RunResumeStatus/.test(query)) {
      const { history = [], config = '{}' } = runs.get(name) ?? {};
      const bucket = runs.has(name) && {
        id: name,
        name,
        config,
        summaryMetrics: '{}',
        historyLineCount: history.length,
        eventsLineCount: 0,
        logLineCount: 0,
        historyTail: JSON.stringify(history.slice(-1).map((row) => JSON.stringify(row))),
        eventsTail: '[]',
        wandbConfig: '{"t": 1}',
      };
      return { model: { id: '1', name: 'p', entity: { id: '1', name: 'lab' }, bucket: bucket || null } };
    }
    if (/createRunFiles/.test(query)) return { createRunFiles: { runID: '1', uploadHeaders: [], files: [] } };
    if (!/upsertBucket/.test(query)) return {};
    const id = name ?? variables.id;
    const known = Object.entries(variables).filter(([, value]) => value !== null);
    runs.set(id, Object.assign(runs.get(id) ?? { history: [] }, Object.fromEntries(known)));
    const project = { id: '1', name: runs.get(id).project, entity: { id: '1', name: 'lab' } };
    return {
      upsertBucket: {
        bucket: { id, name: id, displayName: runs.get(id).displayName, config: '{}', project },
        inserted: true,
      },
    };
  }
  const server = createServer(async (request, response) => {
    const bytes = await buffer(request);
    const body = JSON.parse(
      (request.headers['content-encoding'] === 'gzip' ? gunzipSync(bytes) : bytes).toString() || '{}',
    );
    const [, run] = /\/([^/]+)\/file_stream$/.exec(request.url) ?? [];
    const lines = body.files?.['wandb-history.jsonl']?.content ?? [];
    runs.get(run)?.history.push(...lines.map((line) => JSON.parse(line)));
    response.writeHead(200, { 'content-type': 'application/json' });
    response.end(JSON.stringify(request.url === '/graphql' ? { data: graphql(body) } : { exitcode: null, limits: {} }));
  });
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
  return {
    runs,
    url: `http://127.0.0.1:${server.address().port}`,
    [Symbol.dispose]() {
      server.closeAllConnections();
      server.close();
    },
  };
}
