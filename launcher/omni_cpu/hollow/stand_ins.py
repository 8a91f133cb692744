"""Stand-ins for what holds no weights: the other ranks, kernels, and a tokenizer or scheduler that is not there."""

import functools
from collections.abc import Callable
from typing import Any
from unittest import mock

import diffusers
import torch.distributed
import transformers
from torch.testing._internal.distributed.fake_pg import FakeStore
from vllm.distributed import parallel_state
from vllm.distributed.device_communicators.shm_broadcast import MessageQueue
from vllm.model_executor.models import registry
from vllm_omni.diffusion.data import OmniDiffusionConfig

from omni_cpu import experts, platform
from omni_cpu.hollow.tensors import DEVICE
from omni_cpu.platform_omni import OmniCpuPlatform

_PREPROCESSORS = (
    "PreTrainedTokenizerBase",
    "AutoTokenizer",
    "ProcessorMixin",
    "AutoProcessor",
    "ImageProcessingMixin",
    "AutoImageProcessor",
)


def install() -> None:
    _play_one_rank()
    for name in _PREPROCESSORS:
        _if_missing(getattr(transformers, name), _preprocessor)
    _if_missing(diffusers.SchedulerMixin, lambda scheduler: scheduler())
    for target, name, value in [
        (OmniCpuPlatform, "get_torch_device", classmethod(lambda *_, **__: DEVICE)),
        # No layer runs, so no kernel is missed.
        (platform, "refuse", lambda features: None),
        (experts, "refuse", lambda features: None),
        # vLLM would import the engine anew for each class that it inspects.
        (registry, "_run_in_subprocess", lambda inspect: inspect()),
    ]:
        mock.patch.object(target, name, value).start()
    experts.install()


def _play_one_rank() -> None:
    """PyTorch's fake backend has groups of any size, whose collectives do nothing. The engine lays them out itself."""
    init, new_group = torch.distributed.init_process_group, torch.distributed.new_group

    def init_alone(*_: Any, world_size: int, rank: int, **__: Any) -> None:
        init("fake", store=FakeStore(), world_size=world_size, rank=rank)

    torch.distributed.init_process_group = init_alone
    torch.distributed.new_group = lambda ranks=None, *_, **__: new_group(ranks, backend="fake")
    parallel_state._node_count = lambda group: 1
    parallel_state.in_the_same_node_as = lambda group, source_rank=0: [True] * group.size()
    MessageQueue.create_from_process_group = lambda *_, **__: None
    OmniDiffusionConfig._resolve_master_port = lambda config: 0


def _if_missing(cls: Any, stand_in: Callable[[Any], Any]) -> None:
    load = cls.from_pretrained.__func__

    @functools.wraps(load)
    def from_pretrained(own_class: Any, *args: Any, **kwargs: Any) -> Any:
        try:
            return load(own_class, *args, **kwargs)
        except (OSError, ValueError, TypeError):
            return stand_in(own_class)

    cls.from_pretrained = classmethod(from_pretrained)


def _preprocessor(_: Any) -> Any:
    """It has no length and is no number, so a model that sizes a layer by its vocabulary fails, and stays unknown."""
    return mock.Mock(model_max_length=512)
