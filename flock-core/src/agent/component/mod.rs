//! Agent components: middleware whose hooks are called around an agent's runs.
//!
//! `agent` declares the hooks, and `payloads` is the view through which a hook changes inputs or outputs.

mod agent;
mod payloads;

pub use self::agent::AgentComponent;
pub(crate) use self::agent::DynAgentComponent;
pub use self::payloads::Payloads;

/// Declares a trait of async hooks that do nothing by default, and the trait `$erased`, whose boxed futures let it
/// be a `dyn`. The `fn` in braces is no hook, but a plain method that the docs do not show.
macro_rules! hooks {
    (
        $(#[$doc:meta])* trait $name:ident, $erased:ident $({ $(#[$plain_doc:meta])* fn $plain:ident() -> $plain_output:ty; })?;
        $($(#[$hook_doc:meta])* fn $hook:ident($($argument:ident: &$($borrow:ident)? ($type:ty)),*) -> $output:ty = $default:expr;)*
    ) => {
        $(#[$doc])*
        pub trait $name: Send + Sync + 'static {
            $(
                $(#[$hook_doc])*
                fn $hook(&self, $($argument: &$($borrow)? $type),*) -> impl Future<Output = $output> + Send {
                    let _ = ($($argument,)*);
                    async { $default }
                }
            )*
            $(
                $(#[$plain_doc])*
                #[doc(hidden)]
                fn $plain(&self) -> $plain_output {
                    Default::default()
                }
            )?
        }

        /// Lets a program keep a handle to its component.
        impl<C: $name> $name for std::sync::Arc<C> {
            $(
                fn $hook(&self, $($argument: &$($borrow)? $type),*) -> impl Future<Output = $output> + Send {
                    C::$hook(self, $($argument),*)
                }
            )*
            $(
                fn $plain(&self) -> $plain_output {
                    C::$plain(self)
                }
            )?
        }

        pub(crate) trait $erased: Send + Sync {
            $(fn $hook<'a>(&'a self, $($argument: &'a $($borrow)? $type),*) -> BoxFuture<'a, $output>;)*
            $(fn $plain(&self) -> $plain_output;)?
        }

        impl<C: $name> $erased for C {
            $(
                fn $hook<'a>(&'a self, $($argument: &'a $($borrow)? $type),*) -> BoxFuture<'a, $output> {
                    Box::pin($name::$hook(self, $($argument),*))
                }
            )*
            $(
                fn $plain(&self) -> $plain_output {
                    $name::$plain(self)
                }
            )?
        }
    };
}

pub(crate) use hooks;
