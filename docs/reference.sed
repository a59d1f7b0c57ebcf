# Hides from Doxygen the members that only say whether a class moves and copies, which each class's
# own comment does. Lines are blanked, so that their numbers stay.
s/^ *([A-Za-z]+& operator=|[A-Za-z]+)\((const [A-Za-z]+&|[A-Za-z]+&&( other)?)\)( noexcept)?( = (default|delete))?;$//
s/^ *(virtual )?~[A-Za-z]+\(\)( override)? = default;$//
s/^ *void .*&& = delete;$//

# Doxygen cannot match inherited constructors with their comment.
s/^ *using (Error::Error|InvalidArgument::InvalidArgument);$//
