// Reads what plots/packing.py wrote. Debates come in parts, which stand in this file or in a folder beside it.

function unpack(text) {
  const bytes = Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

async function partInFile(name) {
  if (document.readyState === "loading") await new Promise((resolve) => addEventListener("DOMContentLoaded", resolve));
  return document.getElementById(name)?.textContent;
}

// Each file of the folder is a script that calls this function. Only the latest part is kept, to save memory.
let latestPart = {};
function receivePart(name, text) {
  latestPart = { name, text };
}

function partInFolder(folder, name) {
  if (latestPart.name === name) return latestPart.text;
  return new Promise((resolve) => {
    const finish = () => {
      script.remove();
      resolve(latestPart.name === name ? latestPart.text : undefined);
    };
    const script = h("script", { src: `${folder}/${name}.js`, onload: finish, onerror: finish });
    document.head.append(script);
  });
}

// Returns a debate, or null if its part is missing or damaged.
async function unpackDebate({ names, folder }, [part, position]) {
  const text = await (folder ? partInFolder(folder, names[part]) : partInFile(names[part]));
  try {
    const debate = await unpack(text.split(" ")[position]);
    return { ...debate, grids: debate.grids.map((grid) => grid.split("\n").map((row) => Array.from(row, Number))) };
  } catch {
    return null;
  }
}
