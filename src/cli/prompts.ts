import { uniqBy } from 'es-toolkit';
import { declaredAgent } from '../agents/resolve.js';
import { loadConfig } from '../config/load.js';
import { withPlugin } from '../config/schema.js';
import { InputError } from '../lib/errors.js';
import { checkPassages, samplePrompts } from '../runs/sample-prompts.js';
import { type Options, print } from './options.js';
import { printable, say } from './progress.js';

/** The last prompt of each kind in a random game, since those show the most of its wording. */
export async function showPrompts(options: Options & { agent?: string }): Promise<void> {
  const config = withPlugin(loadConfig(options.config ?? {}, options.set));
  const spec = options.agent === undefined ? config.sampling : declaredAgent(config, options.agent);
  if (!spec) throw new InputError(`The config has no agent "${options.agent}"`);
  const edits = 'max_tokens' in spec ? spec : {};
  await config.plugin.install?.({ note: say });
  await checkPassages(config, 'wording', edits);
  const prompts = uniqBy((await samplePrompts(config, 0, edits)).reverse(), ({ kind }) => kind).reverse();
  print(options, prompts, () =>
    prompts
      .flatMap(({ seat, phase, messages }) => [
        `=== Seat ${seat}, ${phase}`,
        ...messages.map(({ role, content }) => `--- ${role}\n${printable(content)}\n`),
      ])
      .join('\n'),
  );
}
