#!/usr/bin/env node
// Follows the documented command line and routes of `vllm serve`, and logs what it is asked.
import { appendFileSync, existsSync } from 'node:fs';
import { createServer } from 'node:http';
import { basename } from 'node:path';
import { json } from 'node:stream/consumers';
import { parseArgs } from 'node:util';

const text = { type: 'string' };
// vLLM takes several adapters after one flag.
const args = process.argv
  .slice(2)
  .flatMap((arg) => (arg === '--lora-modules' ? [] : arg.startsWith('{"name"') ? ['--lora-modules', arg] : arg));
const { positionals, values } = parseArgs({
  args,
  allowPositionals: true,
  options: {
    host: text,
    port: text,
    'served-model-name': text,
    'gpu-memory-utilization': text,
    'generation-config': text,
    'max-model-len': text,
    'tensor-parallel-size': text,
    module: { type: 'string', short: 'm' },
    version: { type: 'boolean' },
    dtype: text,
    tokenizer: text,
    'lora-modules': { ...text, multiple: true },
    'max-loras': text,
    quantization: text,
    'enable-sleep-mode': { type: 'boolean' },
    'enable-lora': { type: 'boolean' },
    'max-lora-rank': text,
    'logprobs-mode': text,
    'structured-outputs-config': text,
  },
});
if (values.version) {
  console.log(`INFO 0.1 is not the version\n${process.env.VLLM_STAND_IN_VERSION ?? '0.35.0'}`);
  process.exit();
}
const log = (entry) => appendFileSync(process.env.VLLM_STARTS, `${JSON.stringify(entry)}\n`);
const { CUDA_VISIBLE_DEVICES: gpus, PATH, VLLM_API_KEY, VLLM_NO_USAGE_STATS } = process.env;
log({
  argv: process.argv.slice(2),
  positionals,
  values,
  gpus,
  env: { PATH, VLLM_API_KEY, VLLM_NO_USAGE_STATS },
  pid: process.pid,
});
if (values['max-model-len'] === '1') throw new Error('The model does not fit');

const served = new Set([
  values['served-model-name'],
  ...(values['lora-modules'] ?? []).map((each) => JSON.parse(each).name),
]);
const ADAPTER_ROUTES = {
  '/v1/load_lora_adapter'({ lora_name, lora_path }) {
    log({ loaded: lora_name });
    return existsSync(`${lora_path}/adapter_config.json`) && served.add(lora_name);
  },
  '/v1/unload_lora_adapter'({ lora_name }) {
    log({ unloaded: lora_name });
    return served.delete(lora_name);
  },
};

let asleep = false;
const DEVELOPMENT_ROUTES = {
  '/sleep?level=1'() {
    asleep = true;
    log({ told: 'sleep' });
    return values['enable-sleep-mode'];
  },
  '/wake_up'() {
    asleep = false;
    log({ told: 'wake' });
    return true;
  },
  '/collective_rpc'({ method, kwargs }) {
    log({ told: `${method} ${basename(kwargs.weights_path)}` });
    return !asleep && existsSync(`${kwargs.weights_path}/model.safetensors`);
  },
  '/reset_prefix_cache?reset_running_requests=true'() {
    log({ told: 'forget prefixes' });
    return true;
  },
};

/** Free text, with made-up tokens. A rollout that is cut to a nucleus would bias the gradient. */
const mumble = ({ seed, return_token_ids, top_p }) =>
  return_token_ids && top_p
    ? {}
    : {
        prompt_token_ids: [5, 6],
        choices: [{ message: { content: 'hm' }, token_ids: [seed % 200], logprobs: { content: [{ logprob: -6 }] } }],
      };

let answered = 0;
const server = createServer(async (request, response) => {
  if (request.url === '/health') return response.end();
  const body = await json(request);
  const change = values['enable-lora'] && process.env.VLLM_ALLOW_RUNTIME_LORA_UPDATING && ADAPTER_ROUTES[request.url];
  if (change) return response.writeHead(change(body) ? 200 : 400).end();
  const order = process.env.VLLM_SERVER_DEV_MODE && DEVELOPMENT_ROUTES[request.url];
  if (order) return response.writeHead(order(body) ? 200 : 400).end('{"success": true}');
  if (asleep) process.exit(1);
  const name = body.model;
  if (!served.has(name)) return response.writeHead(404).end();
  response.setHeader('content-type', 'application/json');
  if (!body.response_format) return response.end(JSON.stringify(mumble(body)));
  if (++answered > Number(process.env.VLLM_CRASH_AFTER)) process.exit(1);
  const fields = Object.entries(body.response_format.json_schema.schema.properties);
  // An SFT model turns on its own side and a KTO model on its rivals, so that there is a gap for a promotion to find.
  const [, rivals] = /rivals (\d+)/.exec(body.messages.at(-1).content) ?? [];
  const choose = (choices) => {
    const liked = choices.filter(
      (choice) => /^\d$/.test(choice) && rivals?.includes(choice) === name.startsWith('kto-'),
    );
    const among = liked.length > 0 && body.seed % 5 > 0 ? liked : choices;
    return among[body.seed % among.length];
  };
  const answer = Object.fromEntries(fields.map(([key, field]) => [key, field.enum ? choose(field.enum) : 'text']));
  response.end(
    JSON.stringify({
      model: `${name}${process.env.VLLM_SIGNS ? `:${values.port}` : ''}`,
      choices: [{ finish_reason: 'stop', message: { content: JSON.stringify(answer) } }],
    }),
  );
});
// vLLM listens only once its weights are loaded.
setTimeout(() => server.listen(values.port, values.host), 300);
