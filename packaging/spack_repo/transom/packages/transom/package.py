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
    variant("petsc", default=False, when="+tool", description="Compare with PETSc in benchmarks")
    variant("fortran", default=False, description="Build the Fortran module")
    variant("python", default=False, description="Build the Python package")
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
    depends_on("fortran", type="build", when="+fortran")
    depends_on("cmake@3.20:", type="build")
    depends_on("mpi@3:")
    depends_on("hwloc@2.3:")
    depends_on("cli11@2:", type="build", when="+tool")
    depends_on("nlohmann-json@3.9:", type="build", when="+tool")
    depends_on("googletest", type="test")

    depends_on("petsc@3.16: +mpi +shared", when="+petsc")
    depends_on("pkgconfig", type="build", when="+petsc")

    with when("+fortran"):
        conflicts("%fortran=gcc@:11", msg="gfortran before 12 gives C wrong descriptors")
        conflicts("^openmpi ~fortran", msg="The Fortran module needs mpi_f08")
        conflicts("^mpich ~fortran", msg="The Fortran module needs mpi_f08")

    with when("+python"):
        extends("python")
        depends_on("python@3.10:", type=("build", "link", "run"))
        depends_on("py-nanobind@3", type="build")
        depends_on("py-numpy@2:", type=("build", "run"))
        depends_on("py-mpi4py@4:", type=("build", "run"))
        depends_on("py-pytest", type="test")

    depends_on("cuda@12:13", when="+cuda")
    depends_on("nccl@2.18:", when="+nccl")
    conflicts("cuda_arch=none", when="+nccl", msg="Spack builds NCCL only for a given cuda_arch")
    for arch in CudaPackage.cuda_arch_values:
        depends_on(f"nccl cuda_arch={arch}", when=f"+nccl cuda_arch={arch}")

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
            self.define_from_variant("TRANSOM_WITH_FORTRAN", "fortran"),
            self.define_from_variant("TRANSOM_WITH_PYTHON", "python"),
            self.define_from_variant("TRANSOM_FOR_DLOPEN", "python"),
            self.define("TRANSOM_WITH_PETSC", spec.satisfies("+petsc")),
            self.define("TRANSOM_WITH_NCCL", spec.satisfies("+nccl")),
            self.define("TRANSOM_BUILD_EXAMPLES", False),
            self.define("BUILD_TESTING", self.run_tests),
            self.define("MPI_C_COMPILER", spec["mpi"].mpicc),
            self.define("MPI_CXX_COMPILER", spec["mpi"].mpicxx),
        ]
        if spec.satisfies("+fortran"):
            args.append(self.define("MPI_Fortran_COMPILER", spec["mpi"].mpifc))
        if spec.satisfies("+python"):
            args.append(self.define("Python_EXECUTABLE", spec["python"].command.path))
            args.append(self.define("TRANSOM_INSTALL_PYTHONDIR", python_platlib))
        if spec.satisfies("+cuda"):
            args.append(self.define("CUDAToolkit_ROOT", spec["cuda"].prefix))
            if not spec.satisfies("cuda_arch=none"):
                # The last one gets PTX, so 100 must come after 90.
                archs = sorted(spec.variants["cuda_arch"].value, key=lambda a: int(a.rstrip("af")))
                args.append(self.define("TRANSOM_CUDA_ARCHITECTURES", archs))
        if spec.satisfies("+nccl"):
            args.append(self.define("NCCL_ROOT", spec["nccl"].prefix))
        if spec.satisfies("+gasnet"):
            args.append(self.define_from_variant("TRANSOM_GASNET_CONDUIT", "conduit"))
        return args
