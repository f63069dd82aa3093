"""A compiled function as bytes that a later process can link without importing Numba.

Numba takes half a second and 100 MB to start, even to load what it has cached. LLVM alone takes
a tenth of that.
"""

from functools import cache
from typing import Any

import llvmlite
from llvmlite import binding as llvm


@cache
def host() -> str:
    """What decides the machine code besides its source. Unlike hosts may share a home folder."""
    processor = llvm.get_process_triple(), llvm.get_host_cpu_name(), _features()
    return " ".join([llvmlite.__version__, *processor])


def emit(function: Any, name: str) -> bytes:
    """A Numba cfunc, renamed: a line with the symbols that it needs, then its object file."""
    module = llvm.parse_assembly(function.inspect_llvm())
    module.get_function(function.native_name).name = name
    # With one entry left, LLVM can prove that nothing raises, and drops the calls into Python.
    for symbol in (*module.functions, *module.global_variables):
        if not symbol.is_declaration and symbol.name != name:
            symbol.linkage = "internal"
    machine = _target_machine()
    passes = llvm.create_new_module_pass_manager()
    passes.add_ipsccp_pass()
    passes.add_dead_arg_elimination_pass()
    passes.add_simplify_cfg_pass()
    passes.add_global_dead_code_eliminate_pass()
    passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
    return _stored(module, machine)


def emit_text(text: str) -> bytes:
    """As `emit`, for a function in LLVM's own language."""
    module, machine = llvm.parse_assembly(text), _target_machine()
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.verify()
    builder = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=2))
    builder.getModulePassManager().run(module, builder)
    return _stored(module, machine)


def offer(symbol: str, address: int) -> None:
    """Let code that is linked later call a function by this name."""
    llvm.add_symbol(symbol, address)


def _stored(module: Any, machine: Any) -> bytes:
    symbols = [*module.functions, *module.global_variables]
    if any(symbol.name.startswith("numba.dynamic.globals") for symbol in symbols):
        raise ValueError("a kernel cannot be stored if it holds an address of this process")
    needs = [s.name for s in symbols if s.is_declaration and not s.name.startswith("llvm.")]
    return " ".join(needs).encode() + b"\n" + bytes(machine.emit_object(module))


def link(code: bytes, name: str) -> int:
    """The address of the function that `emit` gave. Callers take turns."""
    engine = _engine()
    needs, _, object_file = code.partition(b"\n")
    if not all(map(llvm.address_of_symbol, needs.decode().split())):
        import numba

        numba.cfunc("void()")(lambda: None)  # Makes Numba's run-time library known to LLVM.
    engine.add_object_file(llvm.ObjectFileRef.from_data(object_file))
    engine.finalize_object()
    return int(engine.get_function_address(name))


@cache
def _engine() -> Any:
    return llvm.create_mcjit_compiler(llvm.parse_assembly(""), _target_machine())


def _target_machine() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target.create_target_machine(llvm.get_host_cpu_name(), _features(), opt=3, jit=True)


def _features() -> str:
    try:
        return str(llvm.get_host_cpu_features().flatten())
    except RuntimeError:  # LLVM cannot ask every processor, and then goes by its name.
        return ""
