!> The calls that concern the whole process.
module transom_process
  use, intrinsic :: iso_c_binding, only: c_char, c_f_pointer, c_funloc, c_int, c_null_char, &
      c_null_funptr
  use transom_library, only: library_has_cuda, library_set_interrupt, library_version
  implicit none (type, external)
  private
  public :: transom_version, transom_has_cuda, transom_set_interrupt

  abstract interface
    integer(c_int) function interrupt_test() bind(c)
      import
    end function
  end interface

contains

  !> The release of the library that is running, as "major.minor.patch".
  function transom_version() result(version)
    character(:), allocatable :: version
    character(kind=c_char), pointer :: letters(:)
    call c_f_pointer(library_version(), letters, [64])
    version = ""
    do while (letters(len(version) + 1) /= c_null_char)
      version = version // letters(len(version) + 1)
    end do
  end function

  !> Whether the library was built with CUDA.
  logical function transom_has_cuda()
    transom_has_cuda = library_has_cuda() /= 0
  end function

  !> Sets a function that every wait calls about 20 times a second, or removes it. If the function
  !> returns nonzero, the wait ends as on a timeout. It must not call Transom.
  subroutine transom_set_interrupt(is_interrupted)
    procedure(interrupt_test), optional :: is_interrupted
    if (present(is_interrupted)) then
      call library_set_interrupt(c_funloc(is_interrupted))
    else
      call library_set_interrupt(c_null_funptr)
    end if
  end subroutine
end module transom_process
