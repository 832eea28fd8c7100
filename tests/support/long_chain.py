"""A program that is one long chain. As a script, this measures each stage on a chain of the given length."""

import sys
import time

import irlens

T = "tensor<2xf32>"


def chain(length):
    """Half of its ops add the argument, and the others are reshapes that change nothing."""
    links = (
        f"%r{n} = stablehlo.reshape %{n} : ({T}) -> {T}\n%{n + 1} = stablehlo.add %r{n}, %0 : {T}"
        for n in range(length // 2)
    )
    return "\n".join([f"func.func @main(%0: {T}) -> {T} {{", *links, f"return %{length // 2} : {T} }}"])


def draw(module):
    return irlens.draw(module).svg


def measured(stage, *arguments):
    import resource  # not on Windows

    start = time.process_time()
    result = stage(*arguments)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
    print(f"{stage.__name__}: {time.process_time() - start:.1f} s; at most {peak} MiB so far", flush=True)
    return result


if __name__ == "__main__":
    module = measured(irlens.parse, chain(int(sys.argv[1])))
    measured(irlens.verify, module)
    measured(irlens.to_text, module)
    measured(irlens.pipeline, module, "canonicalize")
    measured(irlens.run, module, [1, 2])
    measured(draw, module)
