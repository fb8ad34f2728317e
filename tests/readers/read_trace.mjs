// Prints, as JSON, what Chrome DevTools' trace engine makes of a trace.
// Usage: node read_trace.mjs NODE_MODULES TRACE

import { readFileSync } from "node:fs";

async function main([modules, path]) {
    // The engine expects a browser's DOMRect.
    global.DOMRect = class {};
    const engine = await import(`${modules}/@paulirish/trace_engine/models/trace/trace.js`);
    const model = engine.TraceModel.Model.createWithAllHandlers();
    await model.parse(JSON.parse(readFileSync(path, "utf8")).traceEvents);
    const { data } = model.parsedTrace();

    const describe = ({ entry, selfTime, children }) => ({
        name: entry.name, args: entry.args, self: selfTime, children: children.map(describe),
    });
    const threads = [...data.Renderer.processes].flatMap(([pid, process]) =>
        [...process.threads].map(([tid, thread]) => ({
            pid,
            tid,
            name: thread.name,
            roots: thread.tree ? [...thread.tree.roots].map(describe) : [],
        })));
    const flows = data.Flows.flows.map(flow => flow.map(({ name, tid }) => ({ name, tid })));
    console.log(JSON.stringify({ threads, flows }));
}

main(process.argv.slice(2));
