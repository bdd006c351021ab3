"""The least of TensorRT and CUDA that the engine's code can run on, with no GPU.

A plan is the ONNX file itself, ONNX Runtime executes it, and device memory is host memory. Copies
happen only when the stream is awaited or used, so a missing wait shows. Every name that is used is
recorded in `USED` under the real class's name, to be checked against the real bindings.
"""

import ctypes
from collections import defaultdict
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from grounding.engines.onnx_runtime import runtime

USED = defaultdict(set)
TYPES = {"tensor(float)": np.float32, "tensor(int64)": np.int64, "tensor(uint8)": np.uint8}


class Recorded:
    def __init__(self, real_name, /, **members):
        self.__dict__.update(_real_name=real_name, _members=members)

    def __getattr__(self, name):
        USED[self._real_name].add(name)
        return self._members[name]


class World:
    def __init__(self):
        self.builds, self.allocations, self.memory, self.queue = 0, 0, {}, []
        self.version, self.card, self.most_bytes, self.error = "11.4.0", b"Stand-in", np.inf, 0.0
        self.timings_given, self.streams = [], []

    @property
    def cuda(self):
        return Recorded(
            "cuda",
            cudaError_t=Recorded("cudaError_t", cudaSuccess=0, cudaErrorMemoryAllocation=2),
            cudaMemcpyKind=Recorded(
                "cudaMemcpyKind", cudaMemcpyHostToDevice=1, cudaMemcpyDeviceToHost=2
            ),
            cudaStreamCreate=lambda: (self.streams.append(7) or 0, 7),
            cudaStreamDestroy=self.streams.remove,
            cudaGetDevice=lambda: (0, 0),
            cudaGetDeviceProperties=lambda _: (
                0,
                Recorded("cudaDeviceProp", name=self.card, major=9, minor=0),
            ),
            cudaMalloc=self._allocate,
            cudaMallocHost=self._allocate,
            cudaFree=self.memory.pop,
            cudaFreeHost=self.memory.pop,
            cudaGetLastError=lambda: (0,),
            cudaMemcpyAsync=lambda to, source, size, *_: (
                self.queue.append((to, source, size)) or 0,
            ),
            cudaStreamSynchronize=lambda _: (self._drain() or 0,),
        )

    @property
    def trt(self):
        return Recorded(
            "trt",
            __version__=self.version,
            ILogger=type("ILogger", (), {"ERROR": 1, "__init__": lambda _: None}),
            NetworkDefinitionCreationFlag=Recorded(
                "NetworkDefinitionCreationFlag", STRONGLY_TYPED=1
            ),
            BuilderFlag=Recorded("BuilderFlag", TF32=6),
            TensorIOMode=Recorded("TensorIOMode", INPUT="in"),
            ExecutionContextAllocationStrategy=Recorded(
                "ExecutionContextAllocationStrategy", USER_MANAGED=2
            ),
            nptype=TYPES.get,
            Builder=self._builder,
            OnnxParser=lambda network, _: Recorded(
                "OnnxParser", parse_from_file=lambda path: self._parse(network, path)
            ),
            Runtime=lambda _: Recorded("Runtime", deserialize_cuda_engine=self._engine),
        )

    def _allocate(self, size):
        if size + sum(map(len, self.memory.values())) > self.most_bytes:
            return 2, 0
        self.allocations += 1
        block = np.zeros(size, np.uint8)
        self.memory[block.ctypes.data] = block
        return 0, block.ctypes.data

    def _drain(self):
        while self.queue:
            to, source, size = self.queue.pop(0)
            assert size <= min(len(self.memory[to]), len(self.memory[source]))
            ctypes.memmove(to, source, size)

    def _parse(self, network, path):
        inputs = runtime().InferenceSession(path, providers=["CPUExecutionProvider"]).get_inputs()
        network._members.update(num_inputs=len(inputs), get_input=inputs.__getitem__)
        self._graph = Path(path).read_bytes()
        return True

    def _builder(self, _):
        def build(*_):
            self.builds += 1
            return self._graph

        def timing_cache(data):
            self.timings_given.append(data)
            return Recorded("ITimingCache", serialize=lambda: b"timings")

        config = Recorded(
            "IBuilderConfig",
            add_optimization_profile=lambda _: 0,
            clear_flag=lambda _: None,
            create_timing_cache=timing_cache,
            set_timing_cache=lambda *_: True,
        )
        return Recorded(
            "Builder",
            create_network=lambda _: Recorded("INetworkDefinition"),
            create_builder_config=lambda: config,
            create_optimization_profile=lambda: Recorded(
                "IOptimizationProfile", set_shape=lambda *_: None
            ),
            build_serialized_network=build,
        )

    def _engine(self, plan):
        if plan.startswith(b"stale"):
            return None
        session = runtime().InferenceSession(plan, providers=["CPUExecutionProvider"])
        inputs = {item.name: item.type for item in session.get_inputs()}
        types = inputs | {item.name: item.type for item in session.get_outputs()}
        state = SimpleNamespace(shapes={}, addresses={})

        def compute(feed):
            return dict(zip(list(types)[len(inputs) :], session.run(None, feed), strict=True))

        def view(name, shape):
            block = self.memory[state.addresses[name]].view(TYPES[types[name]])
            return block[: int(np.prod(shape))].reshape(shape)

        def shape_of(name):
            return compute(
                {n: np.full(state.shapes[n], -(n == "edges"), TYPES[inputs[n]]) for n in inputs}
            )[name].shape

        def execute(_):
            self._drain()
            for name, values in compute({n: view(n, state.shapes[n]) for n in inputs}).items():
                view(name, values.shape)[...] = values + self.error
            return True

        context = Recorded(
            "IExecutionContext",
            set_input_shape=lambda name, shape: state.shapes.update({name: shape}) or True,
            set_tensor_address=lambda name, address: (
                state.addresses.update({name: address}) or True
            ),
            get_tensor_shape=shape_of,
            update_device_memory_size_for_shapes=lambda: 1024,
            set_device_memory=lambda *_: None,
            execute_async_v3=execute,
        )
        return Recorded(
            "ICudaEngine",
            create_execution_context=lambda _: context,
            num_io_tensors=len(types),
            get_tensor_name=list(types).__getitem__,
            get_tensor_dtype=types.get,
            get_tensor_mode=lambda name: "in" if name in inputs else "out",
        )
