single-sign-on = Entrar con inicio de sesión único
    .or-key = O usa tu propia clave de soporte o de administración. En ambos casos, lo que hagas aquí queda registrado a tu nombre.
    .again = Volver a intentarlo
    .with-key = Entrar con una clave

failure-sign-in-stale = Ese inicio de sesión caducó, o empezó en otro navegador o pestaña.
    .next = Vuelve a intentarlo desde aquí.
failure-issuer-down = El servicio de inicio de sesión no responde como debería.
    .next = Vuelve a intentarlo en un momento. Las claves siguen funcionando.
failure-sign-in-unconfirmed = El servicio de inicio de sesión no confirmó quién eres.
    .next = Vuelve a intentarlo. Si sigue fallando, quien administra Remito encontrará el motivo en su registro.
failure-no-role = Tu cuenta no tiene acceso a Remito.
    .next = Pregunta a quien administra Remito a qué grupo necesitas pertenecer.

actor-person = Por { $name } (inicio de sesión único)
    .name = { $name }
