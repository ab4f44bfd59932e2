import type { VNode } from "preact";

import { exact, short } from "../format";
import { Stat } from "../parts/cells";
import { Choices } from "../parts/controls";
import { useAnswer } from "../parts/hooks";
import { adjust } from "../state/address";
import type { Shown } from "../state/merges";
import { HotnessCurve } from "./hotness";
import { currentScoping, SCOPINGS, scopingTitle } from "./scopes";
import { TreemapChart } from "./treemap";

export function Overview({ engine, result: { outline } }: Shown): VNode {
  const scoping = currentScoping();
  const treemap = useAnswer(() => engine.treemap(scoping), [engine, scoping]);
  const hotness = useAnswer(() => engine.hotness(), [engine]);
  if (outline.total_counts === 0) return <p class="nothing">Every counter is zero.</p>;
  return (
    <div class="overview">
      <section class="card map">
        <div class="card-head">
          <h2>Where the counts are</h2>
          <Choices
            label="Group by"
            options={SCOPINGS}
            chosen={scoping}
            draw={scopingTitle}
            onChoose={(by) => adjust({ by, scope: null })}
          />
        </div>
        {treemap && <TreemapChart {...treemap} />}
      </section>
      <section class="card">
        <div class="card-head">
          <h2>How concentrated they are</h2>
        </div>
        <dl class="stats">
          <Stat title="Counts">{short(outline.total_counts)}</Stat>
          <Stat title="Counters">{hotness && exact(hotness.counters)}</Stat>
          <Stat title="Functions run">{exact(outline.functions_run)}</Stat>
        </dl>
        {hotness && <HotnessCurve {...hotness} />}
      </section>
    </div>
  );
}
