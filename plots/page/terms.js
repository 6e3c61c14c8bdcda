const TERMS = {
  "Scores": {
    "headline score": "The score of the method's final answers, in the run's own metric. A tie between answers counts at its expected value.",
    "agents' mean": "The mean score of the latest answers, whether agents of the panel or helpers gave them.",
    "copying the input": "The score for returning the test input unchanged. A partial score that is close to it shows no skill.",
    "points": "Percentage points of a score.",
    "95% interval": "The range of scores that more tasks of the same kind could plausibly give.",
  },
  "Differences": {
    "lower, higher": "A paired test on the same tasks shows the difference.",
    "cannot tell": "The tasks neither show a difference nor rule one out.",
    "uninformative": "The run could not have shown a difference, as when no arm solves anything or most turns are lost.",
    "about the same": "The whole interval of the difference lies within the margin, which is 5 points unless the run set another.",
    "not really tried": "Most turns gave no usable reply, so the score says little about the method.",
  },
  "Runs": {
    "run": "One experiment: a method with its settings, on a set of tasks.",
    "sweep": "One command that makes a run for every combination of several settings' values.",
    "transcript": "All that the agents did on one task under one seed.",
    "debate": "The protocol in which agents answer, read each other's answers, and answer again.",
    "turn": "One reply of one agent.",
    "round": "One step of a method, in which agents reply to what came before. In the opening round they have read only the task.",
    "wave": "The turns that a protocol asked for together.",
    "attempt": "One of the two grids that may be handed in for a test input. The first is the final answer.",
  },
  "Methods and controls": {
    "method": "A protocol with its settings. It is what a run tries, as opposed to its controls.",
    "arm": "The method of a run, or one of its controls.",
    "voting": "The strongest way to count independent samples for what the method spent. It asks whether the method is worth its cost.",
    "without reading": "A control that runs the same protocol while no agent reads another. It asks whether reading each other matters.",
    "reading a placebo": "A control in which agents read turns from other tasks. It asks whether what peers say matters, or only a second look.",
    "planted peer": "A probe that shows each agent a wrong answer, to count how often agents adopt it.",
    "verdict": "The rule that picks the final answer, unless the protocol returned one itself.",
    "helper": "An agent that stays off the panel, such as a critic. Its answer can be the final one only if the protocol returns it.",
    "unreadable turn": "A turn in whose reply no answer could be found.",
  },
  "Dynamics": {
    "agreement": "The share of pairs of agents that hold the same grid.",
    "any right": "The share of tasks on which at least one agent holds the solution.",
    "outvoted": "The share of tasks on which some agent is right, but the final answer is not.",
    "wrong→right": "How often an agent replaced a wrong answer by the right one.",
    "right→wrong": "How often an agent gave up the right answer.",
    "adopted": "How often an agent took over the grid of a turn that it had read.",
    "ECE, Brier": "Two errors of confidence, for which lower is better. ECE is the mean gap between confidence and accuracy.",
  },
};

function termsView(report) {
  const list = (terms) => h("dl", { class: "terms" }, Object.entries(terms).map(([name, meaning]) => h("div", {}, h("dt", {}, name), h("dd", {}, meaning))));
  return [heading("Glossary"), Object.entries({ "The methods in this report": report.methods, ...TERMS, Metrics: report.metrics }).map(([title, terms]) => card(title, list(terms)))];
}
