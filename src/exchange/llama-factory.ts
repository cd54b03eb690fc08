// What LLaMA-Factory needs beside the rows, to train on each as makto would.
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { stringify } from 'yaml';
import type { DatasetKind } from '../datasets/dataset.js';
import { InputError } from '../lib/errors.js';
import type { Workspace } from '../store/workspace.js';

export const TRAINING_CONFIG = 'llama_factory.yaml';

const ROLE_TAGS = {
  role_tag: 'role',
  content_tag: 'content',
  user_tag: 'user',
  assistant_tag: 'assistant',
  system_tag: 'system',
};

/** In bytes, more than any of its templates puts around a message, and than any has as its default system prompt. */
const AROUND_MESSAGE = 128;
const DEFAULT_SYSTEM = 1280;

/** LLaMA-Factory would skip a row whose roles do not alternate. `rows` is SQL: a table and a condition. */
export async function requireAlternation(workspace: Workspace, rows: string): Promise<void> {
  const [row] = await workspace.query<{ roles: string; reply: string }>(
    `SELECT array_to_string([m.role FOR m IN prompt], ', ') AS roles, left(completion, 60) AS reply FROM ${rows}
     AND NOT regexp_full_match(roles, '(system, )?user(, assistant, user)*') ORDER BY row_id LIMIT 1`,
  );
  if (row)
    throw new InputError(
      `LLaMA-Factory would skip the row that answers ${JSON.stringify(row.reply)}, because its prompt's roles (${row.roles}) ` +
        'do not alternate from the user on. Mend the row, or export --for trl',
    );
}

/**
 * The tokenizer is not known here, but none makes more tokens than a text has bytes. KTO also puts each reply after
 * another row's prompt, so the longest of each must fit together.
 */
async function cutoffLength(workspace: Workspace, rows: string): Promise<number> {
  const [bytes = 0] = await workspace.values<number>(
    `SELECT max(list_sum([strlen(m.content) + ${AROUND_MESSAGE} FOR m IN prompt]))
            + max(greatest(strlen(completion), strlen(rejected))) AS bytes FROM ${rows}`,
  );
  return 1024 * Math.ceil((bytes + AROUND_MESSAGE + DEFAULT_SYSTEM) / 1024);
}

/** Writes `dataset_info.json`, and a training config whose `cutoff_len` keeps every row whole. */
export async function describeToLlamaFactory(
  workspace: Workspace,
  rows: string,
  { objective, format, out, sides }: { objective: DatasetKind; format: string; out: string; sides: string[] },
): Promise<void> {
  const tag = objective === 'kto' && { kto_tag: 'label' };
  const pair = objective === 'dpo' && { chosen: 'chosen', rejected: 'rejected' };
  const replies = pair || { response: 'output', ...tag };
  const layout =
    format === 'csv'
      ? {
          formatting: 'alpaca',
          columns: { system: 'system', prompt: 'instruction', query: null, ...replies },
        }
      : { formatting: 'sharegpt', columns: { messages: 'messages', ...tag, ...pair }, tags: ROLE_TAGS };
  const nameOf = (side: string): string => `makto_${objective}_${side}`;
  const entries = sides.map((side) => [
    nameOf(side),
    { file_name: `${side}.${format}`, ...(pair && { ranking: true }), ...layout },
  ]);
  await writeFile(join(out, 'dataset_info.json'), `${JSON.stringify(Object.fromEntries(entries), null, 2)}\n`);

  const config = {
    stage: objective,
    do_train: true,
    finetuning_type: 'lora',
    dataset_dir: out,
    dataset: nameOf('train'),
    ...(sides.includes('test') && { eval_dataset: nameOf('test'), eval_strategy: 'epoch' }),
    cutoff_len: await cutoffLength(workspace, rows),
    // A prompt's own replies are context. Its KTO and DPO treat them so anyway, and refuse this key.
    ...(objective === 'sft' && { mask_history: true }),
    per_device_train_batch_size: 1,
    per_device_eval_batch_size: 1,
    gradient_accumulation_steps: 8,
    output_dir: `saves/makto_${objective}`,
  };
  const usage = `# llamafactory-cli train ${TRAINING_CONFIG} model_name_or_path=MODEL template=TEMPLATE`;
  await writeFile(
    join(out, TRAINING_CONFIG),
    `${usage}\n# A lower cutoff_len may cut rows short.\n${stringify(config)}`,
  );
}
