import type { VNode } from "preact";
import { useCallback } from "preact/hooks";
import type { Change, SectionName } from "profmill";

import { rejected } from "../account";
import { exact, percent, plural, short, shortId } from "../format";
import { BuildOptions } from "../parts/build-options";
import { Bar, Count, Name, Stat } from "../parts/cells";
import { Choices, Picker, Search } from "../parts/controls";
import { useAnswer } from "../parts/hooks";
import { LeftOut } from "../parts/left-out";
import { Resume } from "../parts/resume";
import { type Column, Table } from "../parts/table";
import type { Compared } from "../protocol";
import { adjust, choice, go, param } from "../state/address";
import { comparison, sides } from "../state/comparison";
import { baseline, baselineBuild } from "../state/files";
import { openBaseline } from "../state/changes";
import { builds, type Shown } from "../state/merges";

const SECTIONS: Record<SectionName, string> = {
  hotter: "Hotter",
  colder: "Colder",
  appeared: "Appeared",
  vanished: "Vanished",
  changed_hash: "Changed shape",
  reached_only_by_new: "Newly reached",
  reached_only_by_base: "No longer reached",
};
const SECTION_NAMES = Object.keys(SECTIONS) as [SectionName, ...SectionName[]];

export function Compare(): VNode {
  const [base, next] = sides.value;
  const done = comparison.done.value;
  const pickers = (
    <>
      <Picker onPick={openBaseline}>Choose baseline files</Picker>
      <Picker folder onPick={openBaseline}>
        Choose a baseline folder
      </Picker>
    </>
  );
  if (baseline.value.length === 0 && !baselineBuild.isOnItsWay.value && builds.value.length < 2) {
    return (
      <div class="welcome">
        <div class="drop-zone">
          <h2>Drop a baseline here</h2>
          <p>
            Give a second set of profiles, from an older build or another workload, to see what got
            hotter or colder. It is not added to your merge.
          </p>
          <div class="buttons">{pickers}</div>
        </div>
      </div>
    );
  }
  return (
    <div class="pane">
      <div class="toolbar">
        <Side title="Base" value={base} onChoose={(base) => go({ base, new: next })} />
        <button
          class="button"
          aria-label="Swap sides"
          onClick={() => go({ base: next, new: base })}
        >
          ⇄
        </button>
        <Side title="New" value={next} onChoose={(next) => go({ base, new: next })} />
        <div class="buttons">{pickers}</div>
      </div>
      {done ? <Changes engine={done.engine} {...done.result} /> : <Resume job={comparison} />}
    </div>
  );
}

function Side(props: { title: string; value: string; onChoose: (side: string) => void }): VNode {
  return (
    <label class="side">
      {props.title}
      <select value={props.value} onChange={(event) => props.onChoose(event.currentTarget.value)}>
        <option value="open">Open files</option>
        {baseline.value.length > 0 && <option value="baseline">Baseline: {baselineName()}</option>}
        {builds.value.length > 1 && <BuildOptions />}
      </select>
    </label>
  );
}

function baselineName(): string {
  const places = [...new Set(baseline.value.map(({ folder, path }) => folder ?? path))];
  return places.length > 1 ? plural(baseline.value.length, "file") : shortId(places.join());
}

function Changes({ engine, sides: merged, summary }: Compared & Pick<Shown, "engine">): VNode {
  const [base, next] = sides.value;
  const [section, search] = [choice("section", SECTION_NAMES), param("search") ?? ""];
  const load = useCallback(
    (offset: number, limit: number) => engine.changes({ section, search }, offset, limit),
    [engine, section, search],
  );
  const first = useAnswer(() => engine.changes({ section }, 0, 1), [engine, section])?.rows[0];
  // A function's details are those of the open files, on a side that has it.
  const having = { vanished: [base], appeared: [next] }[section as string] ?? [next, base];
  const detailed = having.find((side) => side !== "baseline");
  const showDetails = ({ name }: Change): void =>
    go({ view: "functions", function: name, ...(detailed !== "open" && { build: detailed }) });
  return (
    <>
      <div role="alert">
        {/* What the open files lack is said above every view. */}
        {base !== "open" && <LeftOut by="The base" inputs={rejected(merged[0].account)} />}
        {next !== "open" && <LeftOut by="The new side" inputs={rejected(merged[1].account)} />}
      </div>
      <dl class="stats banner">
        <Stat title="Overlap">
          {percent(summary.overlap)}
          <span class="meter">
            <span style={{ width: `${100 * summary.overlap}%` }} />
          </span>
        </Stat>
        <Stat title="Base counts">{short(summary.base_counts)}</Stat>
        <Stat title="New counts">{short(summary.new_counts)}</Stat>
      </dl>
      <div class="toolbar">
        <Search name="search" label="Search changes" />
        <Choices
          label="Kind of change"
          options={SECTION_NAMES}
          chosen={section}
          draw={(name) => (
            <>
              {SECTIONS[name]} <span class="badge">{exact(summary.sections[name] ?? 0)}</span>
            </>
          )}
          onChoose={(section) => adjust({ section })}
        />
      </div>
      <Table
        label="Changes"
        columns={columns(section, first)}
        load={load}
        question={`${section} ${search}`}
        empty={search ? "No function matches." : "No function changed in this way."}
        count={(total) => `${plural(total, "function")}. Each side is scaled to 100%.`}
        onChoose={detailed ? showDetails : undefined}
      />
    </>
  );
}

/** `first` is the section's largest change, which gets the longest bar. */
function columns(section: SectionName, first: Change | undefined): Column<Change>[] {
  const gain = (row: Change): number => row.new_share - row.base_share;
  const reached = (row: Change): number =>
    section === "reached_only_by_new" ? row.counters_only_in_new : row.counters_only_in_base;
  const change: Column<Change> = {
    title: "Change",
    hint: "In percentage points of all counts",
    look: "number wide",
    cell: (row) => (
      <Bar
        tone={gain(row) < 0 ? "cool" : undefined}
        part={Math.abs(gain(row) / gain(first ?? row))}
      >
        {gain(row) > 0 ? "+" : gain(row) < 0 && "−"}
        {percent(Math.abs(gain(row)))}
      </Bar>
    ),
  };
  const counters: Column<Change> = {
    title: "Counters",
    hint: "How many of its counters are above zero on this side alone",
    look: "number wide",
    cell: (row) => <Bar part={reached(row) / reached(first ?? row)}>{exact(reached(row))}</Bar>,
  };
  return [
    { title: "Function", look: "grow", cell: (row) => <Name segments={row.segments} /> },
    section.startsWith("reached") ? counters : change,
    { title: "Base share", look: "number narrow optional", cell: (row) => percent(row.base_share) },
    { title: "New share", look: "number narrow optional", cell: (row) => percent(row.new_share) },
    {
      title: "Base counts",
      look: "number spare",
      cell: (row) => <Count value={row.base_counts} />,
    },
    { title: "New counts", look: "number spare", cell: (row) => <Count value={row.new_counts} /> },
  ];
}
