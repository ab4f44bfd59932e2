// Each merge gets a worker of its own. Ending a worker is the one way to stop it at once, and
// to get its memory back. What is on screen stays usable until its successor is ready.

import { batch, effect, signal, untracked } from "@preact/signals";
import { proxy, type Remote, wrap } from "comlink";

import { messageOf } from "../format";
import type { Engine, OnProgress, Progress, Selection } from "../protocol";

export interface Done<Request, Result, Api = Engine> {
  request: Request;
  result: Result;
  engine: Remote<Api>;
}

interface Started {
  worker: Worker;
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
  return { worker, failed };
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

/** Keeps `done` up with whatever `wanted` returns. */
export class Job<Request extends Selection[], Result, Api = Engine> {
  readonly done = signal<Done<Request, Result, Api>>();
  readonly progress = signal<Progress>();
  readonly error = signal<string>();
  private running?: { request: Request; worker: Worker };
  private answering?: Worker;

  constructor(
    wanted: () => Request | undefined,
    private readonly run: (
      engine: Remote<Api>,
      request: Request,
      onProgress: OnProgress,
    ) => Promise<Result>,
    /** Makes `wanted` return what it did before. */
    private readonly undo: (last: Request | undefined) => void,
    private readonly start = takeSpare,
  ) {
    effect(() => {
      const request = wanted();
      untracked(() => this.follow(request));
    });
  }

  cancel(): void {
    batch(() => {
      this.stop();
      this.undo(this.done.value?.request);
    });
  }

  private follow(request: Request | undefined): void {
    if (request && same(request, this.running?.request)) return;
    this.stop();
    if (!request) this.settle(undefined, undefined);
    else if (!same(request, this.done.value?.request)) void this.work(request);
  }

  private async work(request: Request): Promise<void> {
    const { worker, failed } = this.start();
    const isCurrent = (): boolean => this.running?.worker === worker;
    this.running = { request, worker };
    this.error.value = undefined;
    this.progress.value = { doing: "Starting" };
    const onProgress = proxy((progress: Progress) => {
      if (isCurrent()) this.progress.value = progress;
    });
    try {
      const engine = wrap<Api>(worker);
      const result = await Promise.race([this.run(engine, request, onProgress), failed]);
      if (!isCurrent()) return;
      this.running = undefined;
      this.settle({ request, result, engine }, worker);
    } catch (error) {
      if (!isCurrent()) return;
      this.cancel();
      const isTrap = error instanceof Error && error.name === "RuntimeError";
      this.error.value = isTrap
        ? "it needs more than the 4 GiB that a page may use; use the profmill command"
        : messageOf(error);
    }
    setTimeout(() => (spare ??= startEngine()), SPARE_DELAY_MS);
  }

  private settle(done: Done<Request, Result, Api> | undefined, worker: Worker | undefined): void {
    this.answering?.terminate();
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

function same(one: Selection[], other: Selection[] | undefined): boolean {
  return one.every(({ build, sources }, side) => {
    const twin = other?.[side];
    return (
      twin?.sources.length === sources.length &&
      twin.build === build &&
      sources.every((source, index) => source === twin.sources[index])
    );
  });
}
