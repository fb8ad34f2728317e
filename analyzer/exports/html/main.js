// Unpacks the data, and shows the page that the address names: #threads, or #functions/3.

/* global html, byId, definitions, startTooltips, formatCount, formatDuration */
/* global FunctionList, functionDetail, buildFlamePage, buildThreadsPage, buildProblemsPage */
"use strict";

function unpackReport() {
    const characters = atob(byId("data").textContent);
    const bytes = new Uint8Array(characters.length).map((_, index) => characters.charCodeAt(index));
    const text = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
    return new Response(text).json();
}

function describeOrigin(recordings) {
    if (recordings.length > 1) {
        const labels = recordings.slice(0, 5).map(({ label }) => label).join(", ");
        return `${recordings.length} recordings: ${labels}${recordings.length > 5 ? ", …" : ""}`;
    }
    const { host, path, start_unix_ms: time, live } = recordings[0];
    const style = { dateStyle: "medium", timeStyle: "short" };
    const started = time && new Date(time).toLocaleString(undefined, style);
    return [path, host, started, live && "still being written"].filter(Boolean).join(" · ");
}

function showHeader(report) {
    byId("origin").textContent = describeOrigin(report.recordings);
    byId("totals").append(...definitions([
        ["Calls", formatCount(report.functions.reduce((sum, entry) => sum + entry.count, 0))],
        ["Functions", formatCount(report.functions.length)],
        ["Threads", formatCount(report.threads.count)],
        ["Duration", formatDuration(report.end_ns - report.begin_ns)],
    ]));
    const problems = report.notes.length + report.hooks.count + report.unfinished.count;
    byId("problem-count").textContent = formatCount(problems);
    byId("problem-count").hidden = !problems;
}

class ReportPage {
    constructor(report) {
        this.report = report;
        this.builders = new Map([
            ["flame", buildFlamePage],
            ["threads", buildThreadsPage],
            ["problems", buildProblemsPage],
        ]);
        report.functions.forEach((entry, index) => Object.assign(entry, { index }));
        this.list = new FunctionList(report.functions, entry => {
            location.replace(`#functions/${entry.index}`);
        });
        window.addEventListener("hashchange", () => this.follow());
        window.addEventListener("resize", () => this.showDetail());
        document.addEventListener("keydown", event => {
            const search = document.querySelector("main:not([hidden]) input");
            if (event.key === "/" && search && event.target !== search) {
                event.preventDefault();
                search.focus();
            }
        });
        this.follow();
    }

    follow() {
        const [wanted, index] = location.hash.slice(1).split("/");
        const links = [...document.querySelectorAll("nav a")];
        const current = links.find(link => link.hash === `#${wanted}`) || links[0];
        for (const link of links) {
            byId(`${link.hash.slice(1)}-page`).hidden = link !== current;
            link.ariaCurrent = link === current ? "page" : null;
        }
        if (this.builders.has(wanted)) {
            this.builders.get(wanted)(this.report);
            this.builders.delete(wanted);
        }
        if (current === links[0]) {
            const named = this.report.functions[Number(index)];
            this.list.select(named || this.list.selected || this.list.rows[0]);
            this.showDetail();
        }
    }

    showDetail() {
        const pane = byId("detail");
        const padding = 2 * parseFloat(getComputedStyle(pane).paddingLeft);
        if (!this.list.selected) {
            pane.replaceChildren(html("p", { class: "empty" }, "No calls were recorded."));
        } else if (pane.clientWidth) {
            const width = pane.clientWidth - padding;
            pane.replaceChildren(...functionDetail(this.list.selected, this.report, width));
        }
    }
}

async function start() {
    const loading = byId("loading");
    try {
        loading.textContent = "Loading…";
        const report = await unpackReport();
        loading.hidden = true;
        showHeader(report);
        startTooltips();
        new ReportPage(report);
    } catch (error) {
        loading.hidden = false;
        loading.textContent = "This report cannot be shown. The file is damaged, or the browser " +
            `is from before 2023. (${error})`;
    }
}

start();
