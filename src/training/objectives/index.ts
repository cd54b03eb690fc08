// One line for each objective. Its name is that of its config section, and the argument of `makto train`.

export { dpo } from './dpo.js';
export { kto } from './kto.js';
export { rft } from './rft.js';
export { sft } from './sft.js';
