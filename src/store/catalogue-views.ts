// The views of runs, models and datasets, which are made of their JSON files.

/** A run with no outcome is running or, once it has shown no sign of life for this long, interrupted. */
export const SILENCE_MS = 10_000;

/** `root` is SQL for the workspace's path, escaped for a glob. */
export function catalogueViews(root: string): Record<string, string> {
  const files = (pattern: string, columns: string): string =>
    `(SELECT parse_filename(parse_dirpath(filename)) AS id, ${columns} FROM read_text(${root} || '/${pattern}'))`;
  const manifests = (collection: string): string =>
    files(
      `${collection}/*/manifest.json`,
      "content::JSON AS manifest, coalesce((manifest ->> 'created_at')::TIMESTAMP, make_timestamp(epoch_us(last_modified))) AS created_at",
    );
  const named = `LEFT JOIN (
      SELECT unnest(from_json(content, '[{"id": "VARCHAR", "name": "VARCHAR", "tags": ["VARCHAR"]}]'), recursive := true)
      FROM read_text(${root} || '/names.jso[n]')) USING (id)`;
  const label = 'name, coalesce(tags, []) AS tags';
  const charges = files(
    'runs/*/ledger.jsonl',
    'try_cast(unnest(string_split(content, chr(10))) AS DOUBLE[]) AS charge',
  );
  return {
    runs: `SELECT id AS run_id, ${label}, request ->> 'workflow' AS workflow,
      coalesce(outcome ->> 'status', if(epoch_ms(now()) - pulse < ${SILENCE_MS}, if(queued, 'queued', 'running'), 'interrupted')) AS status,
      (request ->> 'started_at')::TIMESTAMP AS started_at, (request ->> '$.config.seed')::INTEGER AS seed,
      request ->> '$.sweep.id' AS sweep_id, request ->> '$.sweep.variant' AS variant, request ->> 'schedule' AS schedule_id,
      coalesce(calls, 0) AS calls, coalesce(tokens, 0) AS tokens, coalesce(dollars, 0) AS dollars,
      coalesce(reserved_dollars, 0) AS reserved_dollars, coalesce(unpriced_calls, 0) AS unpriced_calls,
      request -> 'config' AS settings, request -> 'args' AS args, outcome -> 'result' AS result, outcome ->> 'error' AS error
    FROM ${files('runs/*/run.json', 'content::JSON AS request')}
    LEFT JOIN ${files('runs/*/outcome.json', 'content::JSON AS outcome')} USING (id)
    LEFT JOIN ${files('runs/*/pulse', 'epoch_ms(last_modified) AS pulse, size > 0 AS queued')} USING (id)
    LEFT JOIN (SELECT id, sum(charge[1])::BIGINT AS calls, sum(charge[2] - coalesce(charge[5], 0))::BIGINT AS tokens,
        abs(round(sum(charge[3] - coalesce(charge[6], 0)), 9)) AS dollars, abs(round(sum(charge[6]), 9)) AS reserved_dollars, sum(charge[7])::BIGINT AS unpriced_calls
      FROM ${charges} GROUP BY id) USING (id)
    ${named} ORDER BY started_at`,
    models: `SELECT id AS model, ${label}, manifest ->> 'objective' AS objective, manifest ->> 'parent' AS parent,
      manifest ->> 'dataset' AS dataset_id, manifest ->> 'run_id' AS run_id, (manifest ->> '$.report.steps')::INTEGER AS steps,
      (manifest ->> '$.report.held_out.loss')::DOUBLE AS held_out_loss, freed, created_at, manifest -> 'settings' AS settings
    FROM (SELECT *, false AS freed FROM ${manifests('models')} UNION ALL SELECT *, true FROM ${manifests('freed_models')})
    ${named} WHERE (manifest ->> 'parent') IS NOT NULL
    QUALIFY row_number() OVER (PARTITION BY id ORDER BY freed) = 1 ORDER BY created_at, id`,
    datasets: `SELECT id AS dataset_id, ${label}, manifest ->> 'objective' AS objective,
      (manifest ->> 'train_rows')::INTEGER AS train_rows, (manifest ->> 'held_out_rows')::INTEGER AS held_out_rows,
      created_at, manifest -> 'inputs' AS settings
    FROM ${manifests('datasets')} ${named} ORDER BY created_at, id`,
  };
}
