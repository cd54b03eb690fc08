import { appendFileSync, existsSync, mkdirSync } from 'node:fs';
import { dirname } from 'node:path';
import crc32c from 'crc-32/crc32c.js';
import { once } from 'es-toolkit';
import protobuf from 'protobufjs';
import type { Workspace } from '../store/workspace.js';

/** The part of TensorFlow's event.proto that holds scalars. */
const eventType = once(() =>
  protobuf
    .parse(`syntax = "proto2";
      message Value { optional string tag = 1; optional float scalar = 2; }
      message Summary { repeated Value values = 1; }
      message Event { optional double time = 1; optional int64 step = 2; optional string version = 3; optional Summary summary = 5; }`)
    .root.lookupType('Event'),
);

function checksumOf(bytes: Uint8Array): Buffer {
  const crc = crc32c.buf(bytes);
  const masked = Buffer.alloc(4);
  masked.writeUInt32LE((((crc >>> 15) | (crc << 17)) + 0xa282ead8) >>> 0);
  return masked;
}

/** A TFRecord: a length and the data, each followed by its checksum. */
function recordOf(event: object): Buffer {
  const data = eventType()
    .encode({ time: Date.now() / 1000, ...event })
    .finish();
  const length = Buffer.alloc(8);
  length.writeBigUInt64LE(BigInt(data.length));
  return Buffer.concat([length, checksumOf(length), data, checksumOf(data)]);
}

/** Adds one step's metrics to a model's event file, for `tensorboard --logdir WORKSPACE/tensorboard`. */
export function logScalars(workspace: Workspace, model: string, step: number, metrics: Record<string, number>): void {
  const file = workspace.path('tensorboard', model, 'events.out.tfevents.makto');
  mkdirSync(dirname(file), { recursive: true });
  const header = existsSync(file) ? [] : [recordOf({ version: 'brain.Event:2' })];
  const values = Object.entries(metrics).map(([tag, scalar]) => ({ tag, scalar }));
  appendFileSync(file, Buffer.concat([...header, recordOf({ step, summary: { values } })]));
}
