! The specific procedure NAME of `span`, for pointers of the type ELEMENT.
  subroutine NAME(self, array, lower, on, stat, errmsg)
    class(transom_storage), intent(in) :: self
    ELEMENT, pointer, intent(inout) :: array(..)
    type(*), intent(in), optional :: lower(..)
    integer, intent(in), optional :: on
    integer, intent(out), optional :: stat
    class(*), intent(inout), optional :: errmsg
    ELEMENT, pointer, contiguous :: flat(:)
    ELEMENT :: mold(0)
    integer(int64) :: l(max_axes), u(max_axes), elements
    type(c_ptr) :: address

    call find(self, mold, rank(array), lower, on, address, l, u, elements, stat, errmsg)
    if (.not. c_associated(address)) return
    call c_f_pointer(address, flat, [elements])
    select rank (array)
    rank (0)
      array => flat(1)
    rank (1)
      array(l(1):u(1)) => flat
    rank (2)
      array(l(1):u(1), l(2):u(2)) => flat
    rank (3)
      array(l(1):u(1), l(2):u(2), l(3):u(3)) => flat
    rank (4)
      array(l(1):u(1), l(2):u(2), l(3):u(3), l(4):u(4)) => flat
    rank (5)
      array(l(1):u(1), l(2):u(2), l(3):u(3), l(4):u(4), l(5):u(5)) => flat
    rank (6)
      array(l(1):u(1), l(2):u(2), l(3):u(3), l(4):u(4), l(5):u(5), l(6):u(6)) => flat
    rank (7)
      array(l(1):u(1), l(2):u(2), l(3):u(3), l(4):u(4), l(5):u(5), l(6):u(6), l(7):u(7)) => flat
    rank (8)
      array(l(1):u(1), l(2):u(2), l(3):u(3), l(4):u(4), l(5):u(5), l(6):u(6), l(7):u(7), &
          l(8):u(8)) => flat
    end select
  end subroutine
#undef NAME
#undef ELEMENT
