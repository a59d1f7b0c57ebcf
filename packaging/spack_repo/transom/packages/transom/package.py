from pathlib import Path

from spack_repo.builtin.build_systems.cmake import CMakePackage
from spack_repo.builtin.build_systems.cuda import CudaPackage

from spack.package import *


class Transom(CMakePackage, CudaPackage):
    """Shared buffers and asynchronous remote copies for MPI programs."""

    # The checkout that this recipe is in.
    git = Path(__file__).resolve().parents[5].as_uri()

    license("BSD-3-Clause")

    version("main", branch="main")

    variant("shared", default=True, description="Build shared libraries")
    variant("tool", default=True, description="Build the transom command")
    variant("nccl", default=False, when="+cuda", description="Build the nccl route")
    variant("gasnet", default=False, description="Build the gasnet route")
    variant(
        "conduit",
        default="mpi",
        values=("mpi", "ibv", "ofi", "ucx"),
        when="+gasnet",
        description="GASNet's conduit",
    )

    depends_on("c", type="build")
    depends_on("cxx", type="build")
    depends_on("cmake@3.20:", type="build")
    depends_on("mpi@3:")
    depends_on("hwloc@2.3:")
    depends_on("cli11@2:", type="build", when="+tool")
    depends_on("nlohmann-json@3.9:", type="build", when="+tool")
    depends_on("googletest", type="test")
    depends_on("cuda@12:", when="+cuda")
    depends_on("nccl@2.18:", when="+nccl")
    depends_on("pkgconfig", type="build", when="+gasnet")
    for conduit in ("mpi", "ibv", "ofi", "ucx"):
        depends_on(
            f"gasnet@2021.3: +pic +mpi_compat conduits={conduit}",
            when=f"+gasnet conduit={conduit}",
        )

    def cmake_args(self):
        spec = self.spec
        args = [
            self.define_from_variant("BUILD_SHARED_LIBS", "shared"),
            self.define_from_variant("TRANSOM_BUILD_TOOL", "tool"),
            self.define_from_variant("TRANSOM_WITH_CUDA", "cuda"),
            self.define_from_variant("TRANSOM_WITH_GASNET", "gasnet"),
            self.define("TRANSOM_WITH_PETSC", False),
            self.define("TRANSOM_WITH_FORTRAN", False),
            self.define("TRANSOM_WITH_NCCL", spec.satisfies("+nccl")),
            self.define("TRANSOM_BUILD_EXAMPLES", False),
            self.define("BUILD_TESTING", self.run_tests),
            self.define("MPI_CXX_COMPILER", spec["mpi"].mpicxx),
        ]
        if spec.satisfies("+cuda"):
            args.append(self.define("CUDAToolkit_ROOT", spec["cuda"].prefix))
            if not spec.satisfies("cuda_arch=none"):
                args.append(self.define_from_variant("TRANSOM_CUDA_ARCHITECTURES", "cuda_arch"))
        if spec.satisfies("+nccl"):
            args.append(self.define("NCCL_ROOT", spec["nccl"].prefix))
        if spec.satisfies("+gasnet"):
            args.append(self.define_from_variant("TRANSOM_GASNET_CONDUIT", "conduit"))
        return args
