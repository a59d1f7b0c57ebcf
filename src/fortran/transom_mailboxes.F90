#include "mold.inc"

!> Mailboxes, and the handlers of their items.
module transom_mailboxes
  use, intrinsic :: iso_c_binding, only: c_f_pointer, c_funloc, c_int, c_int8_t, c_loc, &
      c_null_ptr, c_ptr, c_size_t
  use transom_calls, only: report, report_collective
  use transom_descriptors, only: mend
  use transom_engines, only: transom_engine
  use transom_library, only: transom_mailbox_create, transom_mailbox_destroy, &
      transom_mailbox_exchange, transom_type_size
  use transom_shim, only: transom_f_push, transom_f_type_in
  use transom_views, only: view_of_mold
  implicit none (type, external)
  private
  public :: transom_mail_procedure

  !> Carries items to ranks that do not know how many will come, or from where. It has no capacity.
  type, public :: transom_mailbox
    !> The object of the C interface, for programs in both languages.
    type(c_ptr) :: handle = c_null_ptr
    integer(c_int), private :: element = 0
  contains
    procedure :: create, push, destroy
    !> Calls a procedure or a `transom_mail_handler` with the items that come to this rank, until
    !> every item on every rank has been handled. Handlers may push. Collective.
    generic :: exchange => exchange_by_procedure, exchange_by_object
    procedure, private :: exchange_by_procedure, exchange_by_object
  end type

  !> Extend it to give a handler data of its own.
  type, abstract, public :: transom_mail_handler
    !> If `handle` sets it, the exchange fails: with `transom_error_other` on this rank, and with
    !> `transom_error_peer` on the others.
    logical :: has_failed = .false.
  contains
    procedure(handle_items), deferred :: handle
  end type

  abstract interface
    !> Handles `count` items from the rank `from`. They lie at `items` until it returns.
    subroutine transom_mail_procedure(from, items, count)
      import
      integer, intent(in) :: from, count
      type(c_ptr), intent(in) :: items
    end subroutine

    subroutine handle_items(self, from, items, count)
      import
      class(transom_mail_handler), intent(inout) :: self
      integer, intent(in) :: from, count
      type(c_ptr), intent(in) :: items
    end subroutine
  end interface

  !> Whom C calls back: one of the two.
  type :: recipient
    class(transom_mail_handler), pointer :: object => null()
    procedure(transom_mail_procedure), pointer, nopass :: routine => null()
    integer(c_size_t) :: item_bytes = 0
  end type

contains

  !> A mailbox for items like `mold`, on a host engine's area. Collective.
  subroutine create(self, engine, mold, stat, errmsg)
    class(transom_mailbox), intent(inout) :: self
    type(transom_engine), intent(in) :: engine
    MOLD, intent(in) :: mold(..)
    integer, intent(out), optional :: stat
    class(*), intent(inout), optional :: errmsg
    integer(c_int) :: status
    call self%destroy()
    status = transom_f_type_in(view_of_mold(mold), self%element)
    if (status == 0) status = transom_mailbox_create(engine%handle, self%element, self%handle)
    call report_collective(status, stat, errmsg, engine=engine%handle)
  end subroutine

  !> Copies an item, or an array of them, for `rank` to handle in an exchange. It never waits.
  subroutine push(self, rank, items, stat, errmsg)
    class(transom_mailbox), intent(in) :: self
    integer, intent(in) :: rank
    type(*), intent(in) :: items(..)
    integer, intent(out), optional :: stat
    class(*), intent(inout), optional :: errmsg
    integer(c_int) :: status
    status = mend(items)
    if (status == 0) status = transom_f_push(self%handle, self%element, rank, items)
    call report(status, stat, errmsg)
  end subroutine

  recursive subroutine exchange_by_procedure(self, handler, stat, errmsg)
    class(transom_mailbox), intent(in) :: self
    procedure(transom_mail_procedure) :: handler
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(recipient) :: whom
    whom%routine => handler
    call report(run(self, whom), stat, errmsg)
  end subroutine

  recursive subroutine exchange_by_object(self, handler, stat, errmsg)
    class(transom_mailbox), intent(in) :: self
    class(transom_mail_handler), intent(inout), target :: handler
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(recipient) :: whom
    handler%has_failed = .false.
    whom%object => handler
    call report(run(self, whom), stat, errmsg)
  end subroutine

  recursive integer(c_int) function run(mailbox, whom) result(status)
    class(transom_mailbox), intent(in) :: mailbox
    type(recipient), intent(inout), target :: whom
    status = 0
    if (mailbox%element /= 0) status = transom_type_size(mailbox%element, whom%item_bytes)
    if (status /= 0) return
    status = transom_mailbox_exchange(mailbox%handle, c_funloc(deliver), c_loc(whom))
  end function

  !> Hands the items over in as many calls as a default integer needs to count them.
  recursive integer(c_int) function deliver(context, from, items, count) result(has_failed) &
      bind(c, name="")
    type(c_ptr), value :: context, items
    integer(c_int), value :: from
    integer(c_size_t), value :: count
    type(recipient), pointer :: whom
    integer(c_int8_t), pointer :: bytes(:, :)
    integer(c_size_t) :: first
    integer :: part
    call c_f_pointer(context, whom)
    call c_f_pointer(items, bytes, [whom%item_bytes, count])
    has_failed = 0
    do first = 1, count, huge(part)
      part = int(min(count - first + 1, int(huge(part), c_size_t)))
      if (associated(whom%routine)) then
        call whom%routine(from, c_loc(bytes(1, first)), part)
      else
        call whom%object%handle(from, c_loc(bytes(1, first)), part)
        if (whom%object%has_failed) has_failed = 1
      end if
      if (has_failed /= 0) return
    end do
  end function

  !> Not collective. Drops the items that no exchange has handled.
  impure elemental subroutine destroy(self)
    class(transom_mailbox), intent(inout) :: self
    call transom_mailbox_destroy(self%handle)
    self%handle = c_null_ptr
  end subroutine
end module transom_mailboxes
