// Each merge gets a worker of its own. Ending a worker is the one way to stop it at once, and
// to get its memory back. What is on screen stays usable until its successor is ready.

import { batch, computed, effect, type ReadonlySignal, signal, untracked } from "@preact/signals";
import { proxy, type Remote, wrap } from "comlink";

import { messageOf } from "../format";
import type { Engine, OnProgress, Progress } from "../protocol";

export interface Done<Request, Result, Api = Engine> {
  request: Request;
  result: Result;
  engine: Remote<Api>;
}

interface Started {
  worker: Worker;
  /** Comlink closes a worker once its last proxy is collected, so one lives as long as it does. */
  api: unknown;
  failed: Promise<never>;
}

function startEngine(): Started {
  return watch(new Worker(new URL("../worker/engine.ts", import.meta.url), { type: "module" }));
}

export function startReporter(): Started {
  return watch(new Worker(new URL("../worker/reporter.ts", import.meta.url), { type: "module" }));
}

function watch(worker: Worker): Started {
  const failed = new Promise<never>((_, reject) => {
    worker.onerror = () => reject(new Error("the page's worker did not start; reload the page"));
  });
  // It is reported when the worker is wanted.
  failed.catch(() => undefined);
  return { worker, api: wrap(worker), failed };
}

/** One worker is kept ready, with its module compiled. */
let spare: Started | undefined = startEngine();

/** Starting the next at once would take a core from drawing the result. */
const SPARE_DELAY_MS = 250;

function takeSpare(): Started {
  const started = spare ?? startEngine();
  spare = undefined;
  return started;
}

/** Lends the spare worker for questions that leave nothing in it. */
export async function borrowEngine<T>(use: (engine: Remote<Engine>) => Promise<T>): Promise<T> {
  const started = takeSpare();
  const answer = await Promise.race([use(started.api as Remote<Engine>), started.failed]).catch(
    (error: unknown) => {
      started.worker.terminate();
      throw error;
    },
  );
  spare?.worker.terminate();
  spare = started;
  return answer;
}

/** Two requests with the same key have the same result. */
interface Keyed {
  key: string;
}

interface Options<Request, Result, Api> {
  /** Makes the address ask for what it did before. Without this, stopped work stays undone. */
  undo?: () => void;
  start?: () => Started;
  /** Gives the result of a request if the worker that answered the last one can go on answering. */
  amend?: (
    engine: Remote<Api>,
    last: Done<Request, Result, Api>,
    request: Request,
    onProgress: OnProgress,
  ) => Promise<Result | undefined>;
}

/** Keeps `done` up with whatever `wanted` returns. */
export class Job<Request extends Keyed, Result, Api = Engine> {
  readonly done = signal<Done<Request, Result, Api>>();
  readonly progress = signal<Progress>();
  readonly error = signal<string>();
  /** The key of the request that was cancelled or failed, until the user asks again. */
  readonly abandoned = signal<string>();
  /** Whether `done` is about to be replaced. */
  readonly isBehind: ReadonlySignal<boolean>;
  private running?: { request: Request; worker: Worker };
  private answering?: Worker;

  constructor(
    wanted: () => Request | undefined,
    private readonly run: (
      engine: Remote<Api>,
      request: Request,
      onProgress: OnProgress,
    ) => Promise<Result>,
    private readonly options: Options<Request, Result, Api> = {},
  ) {
    const request = computed(() => {
      const request = wanted();
      return request?.key === this.abandoned.value ? undefined : request;
    });
    this.isBehind = computed(() => request.value?.key !== this.done.value?.request.key);
    effect(() => {
      const next = request.value;
      untracked(() => this.follow(next));
    });
  }

  cancel(): void {
    batch(() => {
      const key = this.running?.request.key;
      this.stop();
      if (this.options.undo) this.options.undo();
      else this.abandoned.value = key;
    });
  }

  private follow(request: Request | undefined): void {
    if (request && request.key === this.running?.request.key) return;
    this.stop();
    if (!request) this.settle(undefined, undefined);
    else if (request.key !== this.done.value?.request.key) void this.work(request);
  }

  private async work(request: Request): Promise<void> {
    const { worker, api, failed } = (this.options.start ?? takeSpare)();
    const isCurrent = (): boolean => this.running?.worker === worker;
    this.running = { request, worker };
    this.error.value = undefined;
    this.progress.value = { doing: "Starting" };
    const onProgress = proxy((progress: Progress) => {
      if (isCurrent()) this.progress.value = progress;
    });
    try {
      const done = await Promise.race([
        this.answer(api as Remote<Api>, request, onProgress),
        failed,
      ]);
      if (!isCurrent()) return;
      this.running = undefined;
      if (done.engine !== api) worker.terminate();
      this.settle(done, done.engine === api ? worker : this.answering);
    } catch (error) {
      if (!isCurrent()) return;
      this.cancel();
      this.error.value = messageOf(error);
    }
    setTimeout(() => (spare ??= startEngine()), SPARE_DELAY_MS);
  }

  private async answer(
    engine: Remote<Api>,
    request: Request,
    onProgress: OnProgress,
  ): Promise<Done<Request, Result, Api>> {
    const last = this.done.value;
    const amended = last && (await this.options.amend?.(engine, last, request, onProgress));
    return last && amended
      ? { request, result: amended, engine: last.engine }
      : { request, result: await this.run(engine, request, onProgress), engine };
  }

  private settle(done: Done<Request, Result, Api> | undefined, worker: Worker | undefined): void {
    if (worker !== this.answering) this.answering?.terminate();
    this.answering = worker;
    batch(() => {
      this.done.value = done;
      this.progress.value = undefined;
    });
  }

  private stop(): void {
    this.running?.worker.terminate();
    this.running = undefined;
    this.progress.value = undefined;
  }
}
