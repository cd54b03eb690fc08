// How a stage gets help from the other workers of its task queue. The worker that runs the stage is its _lead_.

/** All that Temporal carries of a shard. Its items are in the folder. */
export interface ShardTicket {
  folder: string;
  shard: number;
}

export interface ShardTools {
  /** Aborted when no new call should start for this shard. */
  signal: AbortSignal;
  /** Tells Temporal that this worker has room for another shard. */
  readyForMore(): void;
}

export type TakeShard = (ticket: ShardTicket, tools: ShardTools) => Promise<void>;

export interface Help extends AsyncDisposable {
  take: TakeShard;
}

/** What another worker needs in order to help, and to tell whether it can. */
export interface Terms {
  kind: 'agents' | 'rank';
  /** Where the lead computes, if it loads a model. Its helpers do the same. */
  device: 'gpu' | 'cpu' | null;
  /** Without this, any number may help. */
  helpers?: number;
}

/** The workers that have taken up a stage's invitation. They leave when it is disposed of. */
export interface Team extends AsyncDisposable {
  /** Returns when each shard in a folder is done. This worker takes shards too. */
  shareOut(folder: string, shards: number, take: TakeShard, signal: AbortSignal): Promise<void>;
  /** Waits until all the helpers that the terms ask for are ready. */
  untilComplete(signal: AbortSignal): Promise<void>;
  /** Has each helper take one shard. It throws as soon as one is lost, and otherwise gives their errors. */
  oneEach(folder: string, signal: AbortSignal): Promise<Error[]>;
  /** Has the helpers leave, and waits for their calls in flight. */
  dismiss(): Promise<void>;
  /** It then takes no more work. */
  isDismissed(): boolean;
}

export interface Crew {
  /** `config` is the stage's own, which may differ from its run's. */
  invite(config: unknown, terms: Terms): Promise<Team>;
  /** If this worker has no GPU and another of its queue has, this ends the stage here, to start it there. */
  moveToGpus(): Promise<void>;
  /** The address at which other machines reach this one. */
  ownAddress(): Promise<string>;
}
