"""The cores and the GPU on which files are read, and how decoders share them."""

from dataclasses import dataclass, replace

from joblib import cpu_count

CORES: int = cpu_count()  # that this process may use: in a container, fewer than the machine has
CUDA = "CUDAExecutionProvider"
# Each decoder takes about 0.3 GB of memory, and on a GPU a CUDA context of its own.
MAX_DECODERS, MAX_GPU_DECODERS = 16, 4


@dataclass(frozen=True)
class Processors:
    """What one decoder may use."""

    threads: int = CORES
    gpu: int | None = None  # a CUDA device's number

    @classmethod
    def beside(cls, gpu: int | None) -> "Processors":
        """For models that run on this GPU. OCR can use it only with onnxruntime-gpu installed."""
        if gpu is None:
            return cls()
        import onnxruntime

        return cls(gpu=gpu if CUDA in onnxruntime.get_available_providers() else None)

    @property
    def decoders(self) -> int:
        """How many of a table's files are read at once."""
        return min(self.threads, MAX_DECODERS if self.gpu is None else MAX_GPU_DECODERS)

    def shared_by(self, files: int) -> "Processors":
        """The share of each decoder, when so many files are waiting."""
        return replace(self, threads=self.threads // max(1, min(files, self.decoders)))
