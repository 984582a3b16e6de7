"""The step of the build that compiles the kernels into a wheel."""

import sys
import sysconfig
from pathlib import Path
from tempfile import TemporaryDirectory

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class KernelsHook(BuildHookInterface):
    """Adds compiled kernels to a wheel, on the platforms that have shipped targets."""

    def initialize(self, version, build_data):
        """Compile the kernels, unless the install is editable."""
        self.scratch = TemporaryDirectory()
        if version == "editable":
            return
        sys.path.insert(0, self.root)
        from parquet_vec.kernels.toolchain import build, objects, processors

        if not processors.shipped_targets():
            return
        build.compile_for_wheel(self.scratch.name)
        place = Path(objects.SHIPPED_FOLDER).resolve().relative_to(Path(self.root).resolve())
        build_data["force_include"][self.scratch.name] = place.as_posix()
        build_data["pure_python"] = False
        build_data["tag"] = f"py3-none-{sysconfig.get_platform().replace('-', '_')}"

    def finalize(self, version, build_data, artifact_path):
        """Remove the compiled kernels, which the wheel now holds."""
        self.scratch.cleanup()
