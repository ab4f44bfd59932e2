import type { ComponentChildren, VNode } from "preact";
import { useState } from "preact/hooks";
import type { Detail, FunctionRecord, SizeRange } from "profmill";

import { exact, percent } from "../format";
import { Bar, Stat } from "../parts/cells";
import { useAnswer } from "../parts/hooks";
import { adjust, link } from "../state/address";
import type { Shown } from "../state/merges";
import { coverage, locate, toSource } from "../state/reports";

const FIRST_LINES = 40;

export function DetailPane({ engine, name }: { engine: Shown["engine"]; name: string }): VNode {
  const detail = useAnswer(() => engine.detail(name), [engine, name]);
  return (
    <aside class="detail" aria-label="Function details" tabIndex={0}>
      <button class="close" aria-label="Close details" onClick={() => adjust({ function: null })}>
        ×
      </button>
      {detail === null && <p class="faint">These files have no function named {name}.</p>}
      {detail && <Details key={detail.name} {...detail} />}
    </aside>
  );
}

function Details(detail: Detail): VNode {
  const [before, own, after] = detail.segments;
  const targets = detail.targets.map(({ function: target, calls }) => ({
    label: target ? (
      <a href={link({ function: target.name })} title={target.demangled}>
        {target.demangled}
      </a>
    ) : (
      "Functions outside the profile"
    ),
    count: calls,
  }));
  const sampled = detail.lines.map(({ location, inlined, count }) => ({
    label: `+${location}${inlined ? `, inlined ${inlined.demangled}` : ""}`,
    count,
  }));
  return (
    <>
      <h2>{own}</h2>
      {(before || after) && <p class="full-name">{detail.demangled}</p>}
      <SourceLink name={detail.name} />
      <dl class="stats">
        <Stat title="Share">{percent(detail.share)}</Stat>
        <Stat title="Counts">{exact(detail.counts)}</Stat>
        {detail.calls !== null && <Stat title="Calls">{exact(detail.calls)}</Stat>}
      </dl>
      {targets.length > 0 && (
        <Lines
          title={detail.records.length > 0 ? "Indirect call targets" : "Call targets"}
          look="named"
          lines={targets}
        />
      )}
      {sampled.length > 0 && <Lines title="Samples by line" look="named" lines={sampled} />}
      {detail.records.map((record) => (
        <Record key={record.name + record.hash} {...record} isAlone={detail.records.length === 1} />
      ))}
    </>
  );
}

function SourceLink({ name }: { name: string }): VNode | null {
  const location = useAnswer(() => locate(name), [coverage.done.value, name]);
  if (!location) return null;
  return (
    <p class="full-name">
      <a href={link(toSource(location))} title={location.path}>
        {location.path.split(/[/\\]/).at(-1)}:{location.line}
      </a>
    </p>
  );
}

function Record(record: FunctionRecord & { isAlone: boolean }): VNode {
  const counters = record.counters.map((count, index) => ({ label: index, count }));
  const identity = (
    <dl class="identity">
      <dt>Symbol</dt>
      <dd>{record.name}</dd>
      <dt>Hash</dt>
      <dd>0x{record.hash}</dd>
    </dl>
  );
  return (
    <section class={record.isAlone ? undefined : "record"}>
      {!record.isAlone && identity}
      {record.sizes.map(
        (ranges, site) =>
          ranges.length > 0 && (
            <Lines
              key={site}
              title={`Sizes at memory operation ${site}`}
              look="sizes"
              lines={ranges.map((range) => ({ label: sizeTitle(range), count: range.count }))}
            />
          ),
      )}
      <Lines title="Counters" look="counters" lines={counters} />
      {record.isAlone && identity}
    </section>
  );
}

interface LinesProps {
  title: string;
  look: string;
  lines: { label: ComponentChildren; count: number }[];
}

/** A bar chart on its side. */
function Lines({ title, look, lines }: LinesProps): VNode {
  const [limit, setLimit] = useState(FIRST_LINES);
  const largest = lines.reduce((largest, line) => Math.max(largest, line.count), 0);
  return (
    <>
      <table class={`lines ${look}`}>
        <caption>{title}</caption>
        <tbody>
          {lines.slice(0, limit).map(({ label, count }, index) => (
            <tr key={index}>
              <th scope="row">{label}</th>
              <td>
                <Bar tone={look === "counters" ? undefined : "cool"} part={count / largest}>
                  {exact(count)}
                </Bar>
              </td>
            </tr>
          ))}
        </tbody>
      </table>
      {lines.length > limit && (
        <button class="more" onClick={() => setLimit(10 * limit)}>
          Show more ({exact(lines.length - limit)} left)
        </button>
      )}
    </>
  );
}

function sizeTitle({ from, to }: SizeRange): string {
  if (to === null) return `${exact(from)}+ B`;
  return to === from ? `${from} B` : `${from}–${to} B`;
}
