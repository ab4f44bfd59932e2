// Scripts that build and run programs in the sandbox. Each does its work once.

/** `program`, compiled in `ci/app`, with four runs in `shards`, and a copy of its source in `checkout`. */
export const COVERED = `[ -d shards ] || (
  mkdir ci; cp -r $PROGRAMS/covered ci/app; cp -r ci/app checkout; cd ci/app
  clang-22 -fprofile-instr-generate -fcoverage-mapping -fcoverage-mcdc -Wl,--build-id=0xdddddddddddddddd \\
    main.c decide.c -o ../../program
  for n in 1 2 5 9; do LLVM_PROFILE_FILE=../../shards/$n.profraw ../../program $n; done)`;

/** `timed/app` and `timed/libstore.so`, with two runs beside them. */
export const TIMED = `[ -d timed ] || (
  mkdir timed; cd timed; S=$PROGRAMS/../runtime/programs/timers
  CXX="clang++-22 -finstrument-functions -Wl,--build-id"
  $CXX -shared -fPIC $S/store.cpp $(profmill flags clang) -o libstore.so
  $CXX $S/app.cpp $S/parser.cpp -L. -lstore -Wl,-rpath,$PWD $(profmill flags clang) -o app
  for n in 1 2; do PROFMILL_TIMES_FILE=$n.proftimes ./app 200; done)`;

export interface CallPath {
  /** The index of its caller's path, or -1. */
  parent: number;
  offset: number;
  calls: number;
  selfNs: number;
}

/** A timer file of one run of one program, as layout/src/times.rs has the format. */
export function timerFile(id: string, paths: CallPath[]) {
  const binary = Buffer.concat([Buffer.from(id, "hex"), Buffer.from("program")]);
  const size = 64 + binary.length + 40 * (paths.length + 1);
  const file = Buffer.alloc(size);
  let at = file.write("\x89pmtimes", "latin1");
  const u32 = (value: number) => (at = file.writeUInt32LE(value >>> 0, at));
  const u64 = (value: number) => (at = file.writeBigUInt64LE(BigInt(value), at));
  [1, 48, size - 48, size, 0].forEach(u64);
  [1, paths.length + 1, id.length / 2, "program".length].forEach(u32);
  at += binary.copy(file, at);
  for (const path of [{ parent: -2, offset: 0, calls: 1, selfNs: 0 }, ...paths]) {
    [path.parent + 1, 0].forEach(u32);
    [path.offset, path.calls, path.selfNs, 0].forEach(u64);
  }
  return file;
}
