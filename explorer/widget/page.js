function f(n,t={},...e){let[o,...r]=n.split("."),i=document.createElement(o);i.classList.add(...r);for(let[a,c]of Object.entries(t))c!==void 0&&(a.includes("-")||a==="role"?i.setAttribute(a,String(c)):Object.assign(i,{[a]:c}));return R(i,...e),i}function R(n,...t){n.replaceChildren(...t.flat().filter(e=>!!e))}function Se(n){let t="http://www.w3.org/2000/svg",e=document.createElementNS(t,"svg");return e.setAttribute("viewBox","0 0 16 16"),e.setAttribute("aria-hidden","true"),e.appendChild(document.createElementNS(t,"path")).setAttribute("d",n),e}function ce(n,t,e){return f("button.icon",{"aria-label":n,title:n,onclick:e},Se(t))}var Te="M4 4l8 8M12 4l-8 8",j=n=>n.toLocaleString("en-US"),Ee=(n,t)=>`${j(n)} ${t}${n===1?"":"s"}`;function _e(n,t=""){let e=Math.min(5,Math.max(0,Math.floor(Math.log10(Math.abs(n)||1)/3)));return`${Number((n/1e3**e).toPrecision(3))} ${["","k","M","G","T","P"][e]}${t}`.trim()}function U(n,t){return t.some(Boolean)?[f("h4",{},n),...t]:[]}function Ae(n){return f("dl",{},...n.map(([t,e])=>e&&[f("dt",{},t),f("dd",{},e)]))}var de=class{constructor(t){this.source=t;this.live=t.live,this.history=this.latest=t.history}source;root=f("div.explorer",{tabIndex:0,"aria-busy":!0,"data-lm-suppress-shortcuts":!0,"data-jp-suppress-context-menu":!0});actions=[];live;history;mode="diff";selection=null;lit=null;base=null;region=null;listeners=new Map;jobs=0;moves=0;latest;connect(){this.source.listen((t,e)=>{t==="history"?this.receive(e):t==="target"?this.follow(e):this.fire(`kernel ${t}`,e)})}get after(){return this.region?.graph??this.history.steps[this.history.index].graph}get before(){let{steps:t,index:e}=this.history;return this.region?.graph??t[this.base??Math.max(e-1,0)].graph}on(t,e){this.listeners.set(t,[...this.listeners.get(t)??[],e])}onKernel(t,e){this.on(`kernel ${t}`,e)}emit(t,e){this.fire(t,e)}fire(t,e){for(let o of this.listeners.get(t)??[])o(e)}ask(t,e={}){return this.source.ask(t,e)}command(t,e={}){return this.busy(this.source.ask(t,e,!0))}async busy(t){this.jobs++,this.root.ariaBusy="true";try{return await t}catch(e){this.emit("message",e.message)}finally{this.root.ariaBusy=String(--this.jobs>0)}}async goto(t){t<0||t>=this.history.steps.length||t===this.history.index||(this.adopt({...this.history,index:t}),this.live&&(this.moves++,await this.command("goto",{index:t}),this.moves--,this.receive(this.latest)))}next(){let{index:t,steps:e}=this.history;t<e.length-1?this.goto(t+1):this.live&&this.command("step")}compare(t){this.reframe(()=>{this.base=t})}isolate(t){this.reframe(()=>{this.region=t})}setMode(t){this.mode=t,this.emit("look")}select(t){this.selection=t,this.source.select(t),this.emit("select",t)}reveal(...t){this.emit("reveal",t)}show(t){this.select(t),this.reveal(t)}light(t){this.lit=t,this.emit("look")}action(t){return this.actions.push(t),t}follow(t){JSON.stringify(t)!==JSON.stringify(this.selection)&&(this.selection=t,this.emit("select",t),t&&this.reveal(t))}receive(t){t.revision>this.latest.revision&&(this.latest=t),!this.moves&&this.latest!==this.history&&this.adopt(this.latest)}adopt(t){let{index:e,steps:o}=this.history,r=t.index!==e||t.steps[e].graph!==o[e].graph;this.reframe(()=>{this.history=t,r&&(this.region=null),(r||(this.base??0)>=t.steps.length)&&(this.base=null)}),this.emit("history",t)}reframe(t){let e=()=>`${this.before} ${this.after} ${this.history.index}`,o=e();t(),e()!==o&&this.emit("frame")}};var Z={font:"Inter, 'Segoe UI', 'Helvetica Neue', Arial, 'Liberation Sans', 'DejaVu Sans', sans-serif",size:{title:12,small:10,header:24,groupHeader:40,pill:24,port:16,row:14,inset:9,rowGap:32,boxGap:22,frameHeader:28,framePad:16},categories:{interface:"#64748b",constant:"#94a3b8",layer:"#3566c9",activation:"#c4552a",normalization:"#0f857b",pool:"#0e7fa3",math:"#7c8799",reduce:"#7c5cd6",layout:"#b08948",shape:"#a3acb9",data:"#6b9a2f",quantize:"#c2559b",control:"#8347c9",state:"#c23a7c",unknown:"#78716c"},solid:["layer","activation","normalization","pool","control","state"],light:{paper:"#ffffff",card:"#ffffff",ink:"#1c2430",muted:"#667085",edge:"#8793a4",border:"#b6c0ce",group:"#e9eef6",frame:"#f7f9fc",accent:"#1565d8",added:"#00835f",removed:"#cf4a00",changed:"#9a6700",refined:"#0072b2",problem:"#d01c3a",lit:"#f5b800"},dark:{paper:"#14171c",card:"#1c2027",ink:"#e6eaf0",muted:"#98a2b3",edge:"#6f7b8c",border:"#4a5566",group:"#262d39",frame:"#191d24",accent:"#6aa9ff",added:"#3ccf9f",removed:"#ff8a4c",changed:"#e8c14a",refined:"#62bdf0",problem:"#ff6b81",lit:"#ffd23f"}};var k=Z.size,oe=Z.font,F=(n="unknown")=>Z.categories[n],Oe=(n="")=>Z.solid.includes(n),Le=n=>n.root.dataset.theme==="dark"?Z.dark:Z.light,Fe=new Map;function X(n,t,e){let o=n+t+e,r=Fe.get(o);if(!r){let i=(c,s)=>Number.parseInt(c.slice(s,s+2),16);r=`#${[1,3,5].map(c=>i(n,c)*e+i(t,c)*(1-e)).map(c=>Math.round(c).toString(16).padStart(2,"0")).join("")}`,Fe.set(o,r)}return r}function Ge(n){let t=matchMedia("(prefers-color-scheme: dark)"),e=()=>{let{jpThemeLight:r,vscodeThemeKind:i}=document.body.dataset,a=t.matches;r?a=r==="false":i&&(a=!i.includes("light")),n.root.dataset.theme=a?"dark":"light";for(let[c,s]of Object.entries(Le(n)))n.root.style.setProperty(`--${c}`,s);n.emit("look")},o=new MutationObserver(e);o.observe(document.body,{attributeFilter:["data-jp-theme-light","data-vscode-theme-kind"]}),t.addEventListener("change",e),n.on("close",()=>{o.disconnect(),t.removeEventListener("change",e)}),n.root.style.fontFamily=oe,e()}var Lt=190,Ve=5.7,Rt=12,Re=6,Bt=.3;function je(n,t,e,o){let r=n.boxes.map((x,y)=>{let M=t[y];return{box:x,inner:M,x:0,y:0,w:(M??x).w,h:(M??x).h}}),i=x=>e?x.h:x.w,a=x=>e?x.w:x.h,c=(x,y,M)=>({row:x,u:y,half:M,line:{left:0,right:0}}),s=r.map(x=>c(x.box.row,x.box.x,i(x)/2)),d=n.nets.map(x=>x.lanes.map((y,M)=>c(s[x.source].row+1+M,y,0))),l=zt(n,s,d,e?Bt:1),{starts:h,ends:m}=$t(n,r,s,d,e),u=n.nets.flatMap((x,y)=>x.readers.flatMap((M,A)=>{let D=d[y].slice(0,s[M].row-s[x.source].row-1).map(({u:V})=>V);return h[y].flatMap(V=>m[y][A].map(_=>[V,...D,_])).map(V=>({net:x,reader:M,sides:x.sides[A],us:V}))})),p=l.map(()=>0);for(let x of r)p[x.box.row]=Math.max(p[x.box.row],a(x));let b=l.map(()=>k.rowGap);for(let{net:x,us:y}of u){let M=s[x.source].row;e&&(b[M]=Math.max(b[M],Math.min(x.label.length*Ve,110)+22));for(let A=1;A<y.length;A++){let D=Math.min(k.rowGap*3,20+Math.abs(y[A]-y[A-1])/12);b[M+A-1]=Math.max(b[M+A-1],Math.round(D))}}let g=n.nets.flatMap((x,y)=>{let M=r[x.source];if(M.inner&&M.box.item===void 0)return[];let A=h[y][0],D=n.nets.flatMap((E,Pe)=>s[E.source].row===M.box.row?h[Pe]:[]),te=l[M.box.row].filter(E=>E.u>A&&E!==s[x.source]),V=r.filter(E=>E.box.row===M.box.row&&a(E)>a(M)+4),_=[...D,...te.filter(E=>!E.half).map(E=>E.u),...V.map(E=>s[r.indexOf(E)].u-i(E)/2)],q=Math.min(Lt,..._.filter(E=>E>A).map(E=>E-A-9));return[{net:x,u:A,room:e?b[M.box.row]-12:q}]}),v=x=>n.boxes.some(y=>y.kind===x),w=l.flat(),P=o?o.title.length*7.4+44:0,S=Math.min(...w.map(({u:x,half:y})=>x-y),w[0]?.u??0)-k.framePad,T=Math.max(...w.map(({u:x,half:y})=>x+y),w[0]?.u??0)+k.framePad,$=v("in")?Re:e||!o?k.framePad:k.frameHeader+4;if(e)S-=o?k.frameHeader-8:0;else{v("in")&&(S=Math.min(S,...l[0].map(({u:y,half:M})=>y-M-P)));let x=g.map(({net:y,u:M,room:A})=>M+10+Math.min(A,y.label.length*Ve));T=Math.max(T,S+P,...x)}let G=p.map((x,y)=>{let M=$;return $+=x+(y<p.length-1?b[y]:0),M});$+=v("out")?Re:k.framePad;let J=(x,y)=>e?[y,x-S]:[x-S,y];r.forEach((x,y)=>{[x.x,x.y]=J(s[y].u-i(x)/2,G[x.box.row])});let De=x=>G[s[x].row]+a(r[x]),St=u.map(({us:x,...y})=>{let[M,A]=[r[y.net.source],r[y.reader]],D=M.box.row,te=_=>_.inner&&_.box.item===void 0?Re:0,V=x.flatMap((_,q)=>{let[E,Pe]=[G[D+q],G[D+q]+p[D+q]];return q===x.length-1?[...J(_,E),...J(_,E+te(A))]:[...J(_,q?E:De(y.net.source)-te(M)),...J(_,Pe)]});return{...y,points:V}}),Tt=g.map(({net:x,u:y,room:M})=>{let[A,D]=J(y,De(x.source));return{net:x,x:A,y:D,room:M}}),[Et,At]=e?[Math.max($,P),T-S]:[T-S,$];return{w:Et,h:At,boxes:r,wires:St,labels:Tt}}function zt(n,t,e,o){let r=n.nets.flatMap((s,d)=>{let l=[t[s.source],...e[d]];return[...e[d],...s.readers.map(m=>t[m])].map(m=>[l[m.row-l[0].row-1],m])});r.sort((s,d)=>s[1].row-d[1].row);for(let[s,d]of r)s.u===d.u&&(d.line=s.line);let i=[...t,...e.flat()].sort((s,d)=>s.u-d.u),a=Array.from({length:Math.max(0,...i.map(({row:s})=>s+1))},()=>[]),c=[];for(let s of i){s.u*=o;let d=a[s.row].at(-1),l=d?.half&&s.half?k.boxGap-1:Rt;d&&c.push([d,s,d.half+s.half+l-(s.u-d.u)]),a[s.row].push(s)}for(let[s,d,l]of c)d.line.right=Math.max(d.line.right,s.line.right+l);c.sort((s,d)=>d[0].u-s[0].u);for(let[s,d,l]of c)s.line.left=Math.max(s.line.left,d.line.left+l);for(let s of i)s.u+=(s.line.right-s.line.left)/2;return a}function $t(n,t,e,o,r){let i=(s,d)=>{let l=new Map;for(let h of d){let m=e[h.at].u-e[h.at].half;for(let u of t[h.at].inner?.boxes??[])u.box.kind===s&&u.box.values?.some(p=>h.net.values.includes(p))&&h.found.push(m+(r?u.y+u.h/2:u.x+u.w/2));h.found.length||l.set(h.at,[...l.get(h.at)??[],h])}for(let[h,m]of l){m.sort((p,b)=>p.towards-b.towards);let u=Ct(e[h],m.map(({towards:p})=>p),s==="in");for(let[p,b]of m.entries())b.found.push(u[p])}},a=n.nets.map((s,d)=>{let l=o[d][0]??e[s.readers[0]??s.source];return{at:s.source,net:s,towards:l.u,found:[]}});i("out",a);let c=n.nets.map((s,d)=>s.readers.map(l=>{let h=o[d][e[l].row-e[s.source].row-2];return{at:l,net:s,towards:h?.u??a[d].found[0],found:[]}}));return i("in",c.flat()),{starts:a.map(({found:s})=>s),ends:c.map(s=>s.map(({found:d})=>d))}}function Ct({u:n,half:t},e,o){let r=Math.max(t-10,t/2);if(e.length===1)return[o&&Math.abs(e[0]-n)<=r*.6?e[0]:n];let a=Math.min(11,2*r/(e.length-1)),c=e.map(s=>Math.abs(s-n)<=r?s:n+Math.sign(s-n)*r*.7);for(let s=1;s<c.length;s++)c[s]=Math.max(c[s],c[s-1]+a);for(let s=c.length-1;s>=0;s--)c[s]=Math.min(c[s],(c[s+1]??n+r+a)-a);return c}var B=(n,t=3)=>n==="diff"||(t&(n==="before"?1:2))>0,Y=n=>n>=0?{node:n}:{value:Math.floor((-1-n)/2)%1073741824},We=n=>-1-2*n,Ke=n=>n.slice(0,n.lastIndexOf("/"));function Be(n,t){let[e,o]=[0,n.length];for(;e<o;){let r=e+o>>1;n[r]<t?e=r+1:o=r}return e}function ze(n,t){if(!n.items)return n.item===t||!!n.hosted?.includes(t);let e=Be(n.items,t);return e%2===1||n.items[e]===t}function qe(n,t){let e=n.item===void 0?[]:[n.item,...n.hosted??[]],o=n.items??e.flatMap(i=>[i,i]),r=[];for(let i=0;i<o.length;i+=2)r.push([Be(t,o[i]),Be(t,o[i+1]+1)]);return r}var Ht=3e3,he=class extends Map{constructor(e,o){super();this.app=e;this.graphs=o}app;graphs;add(e){for(let[o,r]of Object.entries(e))this.has(o)||this.set(o,r)}async fetchSome(e,o){this.add(await this.app.ask("scenes",{...this.graphs,keys:e.slice(0,Ht),seconds:o}))}async fetch(e){let o=[...e];for(;;){if(o=o.filter(r=>!this.has(r)),!o.length)return;await this.fetchSome(o,1)}}inside(e){return this.get(e)?.boxes.flatMap(o=>o.group??[])??[]}async pathTo(e){let o=[];for(let r="";;o.push(r)){await this.fetch([r]);let i=this.get(r)?.boxes.find(a=>ze(a,e));if(!i)return null;if(i.group===void 0||i.item===e||i.hosted?.includes(e))return o;r=i.group}}};var $e=class{constructor(t,e,o="sum"){this.items=t;this.amounts=e;this.combine=o}items;amounts;combine;known=new WeakMap;of(t){let e=this.known.get(t);if(e===void 0){e=null;for(let[o,r]of qe(t,this.items))for(let i=o;i<r;i++){let a=this.amounts?.[i]??1;e=e===null?a:this.combine==="sum"?e+a:Math.max(e,a)}this.known.set(t,e)}return e}},ue=class extends $e{constructor(e){super(Float64Array.from(new Set([...e.nodes??[],...(e.values??[]).map(We)])).sort());this.lit=e;this.values=new Set(e.values)}lit;values},Ze=["#fdf2c5","#fbd786","#f6ad55","#e87f3f","#c9533f","#9a3350","#63215a"];var H=`600 ${k.title}px ${oe}`,O=`${k.small}px ${oe}`,re=`600 ${k.small}px ${oe}`,Nt=2e4,Ye=new Map,Ce=null;function z(n,t){let e=Ye.get(t)??new Map,o=e.get(n);return o===void 0&&(Ce??=document.createElement("canvas").getContext("2d"),e.size>Nt&&e.clear(),Ce.font=t,o=Ce.measureText(n).width,Ye.set(t,e.set(n,o))),o}function N(n,t,e){let o=z(n,t);if(o<=e)return n;let r=Math.floor(n.length*e/o)-1;return r<2?"":`${n.slice(0,r)}\u2026`}function Je(n,t,e){let o=n;for(let r of[8,5,3]){if(z(o,t)<=e)break;o=n.replace(/[A-Za-z_][\w.]*/g,i=>i.length>r+1&&i!=="scalar"?`${i.slice(0,r)}\u2026`:i)}return N(o,t,e)}var ie=.3,se=.5,It=.16,Dt={added:"+",removed:"\u2212",changed:"~"},_t=.28,He=n=>n.kind==="group"?k.groupHeader:n.kind==="op"?k.header:k.pill,Ne=(n,t)=>n.rows?.filter(e=>B(t,e.sides))??[],me=class{constructor(t,e,o){this.ctx=t;this.look=e;this.zoom=o;t.textBaseline="middle"}ctx;look;zoom;font="";text(t,e,o,r,i,a=!1){let{ctx:c}=this;r!==this.font&&(c.font=this.font=r),c.fillStyle=i,c.fillText(t,e,o);let s=z(t,r);return a&&c.fillRect(e,o-.5,s,1),s}shape({x:t,y:e,w:o,h:r},i,a,c,s=1){let{ctx:d}=this;d.beginPath(),d.roundRect(t,e,o,r,i),a&&(d.fillStyle=a,d.fill()),c&&(d.strokeStyle=c,d.lineWidth=s,d.stroke())}isFaded(t){let{light:e,dimShapes:o}=this.look;return e?.lit.dim?!t.values&&!e.of(t):o&&t.category==="shape"}header(t){let{colours:e,heat:o}=this.look;if(o){let i=o.of(t);if(i===null)return[e.card,e.muted];let a=o.level(i);return[Ze[a],a>3?"#ffffff":"#1c2430"]}if(t.kind==="terminal")return[e.ink,e.paper];if(!t.category)return[e.group,e.ink];let r=F(t.category);return Oe(t.category)?[r,"#ffffff"]:[X(r,e.card,.22),e.ink]}flat(t){let{colours:e,mode:o,light:r,heat:i}=this.look;return r?.of(t)?e.lit:t.problems?e.problem:o==="diff"&&t.mark?e[t.mark]:i?.of(t)!=null?this.header(t)[0]:t.category&&!i?F(t.category):e.border}closed(t){let{ctx:e,look:o,zoom:r}=this,{box:i,x:a,y:c,w:s,h:d}=t,{colours:l}=o,h=o.mode==="diff"&&(i.mark==="removed"||i.sides===1);if(e.globalAlpha=this.isFaded(i)?_t:h?.55:1,r<ie)e.fillStyle=i.values?l.border:this.flat(i),e.fillRect(a,c,s,d);else if(i.values){this.shape(t,d/2,l.paper,l.border);let m=N(i.title,O,s-8);r>=se&&this.text(m,a+(s-z(m,O))/2,c+d/2+.5,O,l.muted)}else this.card(t,h);e.globalAlpha=1,(r>=It||i===o.selected)&&this.decorate(t)}card(t,e){let{look:o}=this,{box:r,x:i,y:a,w:c}=t,{colours:s}=o,[d,l]=this.header(r),h=He(r),m=r.kind==="terminal"?h/2:r.kind==="group"?8:5,u=r.kind==="terminal"||Oe(r.category),p=r.category?X(F(r.category),s.card,.7):s.border,b=o.heat?s.border:u?d:p;for(let T of r.stacked?[6,3]:[])this.shape({...t,x:i+T,y:a+T},m,s.group,b);r.rows?(this.shape(t,m,s.card,b),this.shape({x:i+.5,y:a+.5,w:c-1,h:h-.5},[m-.5,m-.5,0,0],d)):this.shape(t,m,d,b);let[g,v]=[i+k.inset,c-2*k.inset],w=X(l,d,.7),P=this.zoom>=se,S=o.mode==="before"&&r.was||r.title;if(r.kind==="group"){let T=j(r.count??0),$=z(T,O);this.chevron(g+3,a+13,!1,w),this.text(N(S,H,v-14-$),g+12,a+13.5,H,l,e),P&&(this.text(T,g+v-$,a+13.5,O,w),this.text(N(r.sub??"",O,v),g,a+29,O,w))}else{let T=N(S,H,v+8),$=v-z(T,H),G=N(r.sub??"",O,$-4);this.text(T,g+(G||r.rows?0:$/2),a+h/2+.5,H,l,e),G&&P&&this.text(G,g+v-z(G,O),a+h/2+1,O,w)}if(P)for(let[T,$]of Ne(r,o.mode).entries())this.row(r,$,g,a+h+2+(T+.5)*k.row,v)}row(t,e,o,r,i){let{colours:a,mode:c,variables:s,hotValues:d,light:l}=this.look,h=c==="diff"?e.sides:void 0,m=h===1?a.removed:h===2?a.added:void 0;if(e.value!==void 0&&(d.includes(e.value)||l?.values.has(e.value))){let P=d.includes(e.value)?a.accent:a.lit;this.shape({x:o-5,y:r-7,w:i+10,h:14},3,X(P,a.card,.22))}if(e.kind==="stub"){let P=N(`\u21B3 ${e.text}`,O,i+4);this.text(P,o,r,O,m??a.accent,h===1);return}let u=(h===2?"+":"")+e.name,p=this.text(u,o,r,O,m??a.muted,h===1),b=e.kind==="variable",g=b?re:O,v=N(b?s[t.variable?.[0]??""]??"":e.text,g,i-p-4),w=m??(b?X(F("state"),a.ink,.7):a.ink);this.text(v,o+i-z(v,g),r,g,w,h===1)}chevron(t,e,o,r){let{ctx:i}=this;i.beginPath(),o?i.moveTo(t-3.5,e-1.5):i.moveTo(t-2,e-3.5),i.lineTo(o?t:t+1.5,o?e+2:e),i.lineTo(o?t+3.5:t-2,o?e-1.5:e+3.5),i.strokeStyle=r,i.lineWidth=1.5,i.stroke()}decorate(t){let{ctx:e,look:o,zoom:r}=this,{box:i,x:a,y:c,w:s,h:d,inner:l}=t,{colours:h}=o,m=(v,w,P)=>{let S=(i.kind==="terminal"||i.values?12:i.kind==="group"?8:5)+v;this.shape({x:a-v,y:c-v,w:s+2*v,h:d+2*v},S,void 0,w,P)},u=[];if(o.mode==="diff"&&i.mark&&(e.setLineDash(i.mark==="removed"&&!l?[4,3]:[]),m(1.5,h[i.mark],1.6),e.setLineDash([]),u.push([Dt[i.mark],h[i.mark]])),o.mode==="diff"&&i.changes&&!l){let v=["added","removed","changed","refined"];for(let[w,P]of i.changes.entries())P&&u.push([`${"+\u2212~\u25C6"[w]}${j(P)}`,h[v[w]]])}i.problems&&o.mode!=="before"&&(!l||i.item!==void 0)&&(l||m(1.5,h.problem,1.6),u.push([i.kind==="group"?`! ${j(i.problems)}`:"!",h.problem]));let p=l?null:o.light?.of(i);p&&(m(3,h.lit,3),i.kind==="group"&&u.push([j(p),h.lit,"#1c2430"]));let b=l?null:o.heat?.of(i);b!=null&&u.push([_e(b,o.heat?.overlay.unit),h.ink]),i===o.selected?m(3,h.accent,Math.max(2,1.5/r)):i===o.hovered&&m(l?0:1,h.accent,1.2);let g=a+s+5;for(let[v,w,P]of r>=ie?u.reverse():[]){let S=Math.max(14,z(v,re)+8);g-=S,this.shape({x:g,y:c-9,w:S,h:14},7,w,h.paper),this.text(v,g+(S-z(v,re))/2,c-1.5,re,P??h.paper),g-=2}}};var Gt=14,Ue=.07,C=(n,t)=>n.x<t.x+t.w&&t.x<n.x+n.w&&n.y<t.y+t.h&&t.y<n.y+n.h,Q=class extends me{constructor(e,o,r,i){super(e,o,r.zoom);this.camera=r;this.density=i}camera;density;paint(e,o){let{ctx:r}=this;r.resetTransform(),r.fillStyle=this.look.colours.paper,r.fillRect(0,0,r.canvas.width,r.canvas.height),this.scene(e,0,0,0),this.zoom>=Ue&&this.variableLinks(o)}thumbnail(e,o,r,i=0,a=0){let{ctx:c,look:s}=this;for(let{box:d,inner:l,...h}of e.boxes){if(d.values||!B(s.mode,d.sides))continue;let[m,u,p,b]=[i+h.x*o,a+h.y*r,h.w*o,h.h*r],g=l&&Math.min(p,b)>6;c.fillStyle=g?`${s.colours.border}30`:this.flat(d),c.fillRect(m,u,Math.max(p,1),Math.max(b*(l&&!g?.8:1),.7)),g&&this.thumbnail(l,o,r,m,u)}}moveTo(e,o){let{ctx:r,camera:i,density:a,zoom:c}=this,[s,d,l]=[i.x+e*c,i.y+o*c,c*a];r.setTransform(l,0,0,l,s*a,d*a);let h=16+4/c,[m,u]=[r.canvas.width/l+2*h,r.canvas.height/l+2*h];return{x:-s/c-h,y:-d/c-h,w:m,h:u}}scene(e,o,r,i){let{ctx:a,look:c,zoom:s}=this,d=this.moveTo(o,r),l=e.boxes.filter(u=>C(u,d)&&B(c.mode,u.box.sides)),h=u=>u.inner&&Math.min(u.w,u.h)*s>=Gt,m=l.filter(h);for(let u of m)this.frame(u,d,this.ground(i+1));if(s>=Ue&&this.wires(e,d),s>=se)for(let u of e.labels)this.label(u,e,d,this.ground(i));for(let u of l)u.inner?h(u)||(a.fillStyle=this.flat(u.box),a.fillRect(u.x,u.y,Math.max(u.w,2/s),Math.max(u.h,1/s))):this.closed(u);for(let u of m)this.scene(u.inner,o+u.x,r+u.y,i+1);m.length&&this.moveTo(o,r);for(let u of m)this.frameTitle(u,d)}ground(e){return e%2?this.look.colours.frame:this.look.colours.paper}frame(e,o,r){let{zoom:i}=this,{colours:a}=this.look,[c,s]=[Math.max(e.x,o.x),Math.max(e.y,o.y)],d=Math.min(e.x+e.w,o.x+o.w)-c,l=Math.min(e.y+e.h,o.y+o.h)-s,h=e.box.category?F(e.box.category):a.border;this.shape({x:c,y:s,w:d,h:l},8,r,h,Math.max(1,.6/i))}frameTitle(e,o){let{ctx:r,zoom:i}=this,{box:a,x:c,y:s,w:d,h:l}=e,{colours:h}=this.look;if(i>=se)this.chevron(c+14,s+k.frameHeader/2,!0,h.muted),this.text(N(a.title,H,d-30),c+24,s+k.frameHeader/2+.5,H,h.ink);else if(l*i>90&&d*i>44&&s>o.y){let m=.85/i,u=N(a.title,H,d/m-8),p=r.getTransform();r.translate(c,s),r.scale(m,m),this.shape({x:0,y:-7,w:z(u,H)+8,h:15},3,h.group),this.text(u,4,1,H,h.ink),r.setTransform(p)}l*i<2e4&&this.decorate(e)}wires(e,o){let{ctx:r,look:i,zoom:a}=this,c=new Map;for(let s of e.wires){if(!B(i.mode,s.sides))continue;let d=this.wireStyle(s,e),l=c.get(d);l?l.push(s):c.set(d,[s])}for(let[s,d]of[...c].sort()){let[l,h,m]=s.split(" ");r.strokeStyle=r.fillStyle=h,r.globalAlpha=l==="0"?.25:1,r.lineWidth=l==="3"?Math.max(2.2,1.5/a):Math.max(1,.5/a),r.setLineDash(m&&a>=ie?[Number(m),3]:[]),r.beginPath();for(let u of d)this.trace(u.points,o);if(r.stroke(),!(a<ie))for(let{points:u,reader:p}of d){let[b,g]=u.slice(-2);!e.boxes[p].inner&&C({x:b,y:g,w:1,h:1},o)&&this.arrow(b,g,i.sideways)}}r.globalAlpha=1,r.setLineDash([])}wireStyle({net:e,reader:o,sides:r},i){let{colours:a,mode:c,selected:s,hotValues:d,light:l}=this.look,[h,m]=[i.boxes[e.source].box,i.boxes[o].box],u=c==="diff"?r:0,p=u===1?"4":e.values[0]===-1?"1.5":"";return s&&!s.group&&(h===s||m===s)||d.some(g=>e.values.includes(g))?`3 ${a.accent} ${p}`:l?.values.size&&e.values.some(g=>l.values.has(g))?`3 ${a.lit} ${p}`:this.isFaded(h)||this.isFaded(m)?`0 ${a.edge} ${p}`:u===1||u===2?`2 ${u===2?a.added:a.removed} ${p}`:c==="diff"&&e.was!==void 0?`2 ${a.refined} `:`1 ${a.edge} ${p}`}trace(e,o){let{ctx:r}=this,[i,a]=[o.x+o.w,o.y+o.h];for(let c=2;c<e.length;c+=2){let[s,d,l,h]=[e[c-2],e[c-1],e[c],e[c+1]];if(!(Math.max(s,l)<o.x||Math.min(s,l)>i)&&!(Math.max(d,h)<o.y||Math.min(d,h)>a||s===l&&d===h)){if(s===l||d===h){r.moveTo(Math.min(Math.max(s,o.x),i),Math.min(Math.max(d,o.y),a)),r.lineTo(Math.min(Math.max(l,o.x),i),Math.min(Math.max(h,o.y),a));continue}r.moveTo(s,d),this.look.sideways?r.bezierCurveTo(l-(l-s)*.3,d,s+(l-s)*.3,h,l-5,h):r.bezierCurveTo(s,h-(h-d)*.3,l,d+(h-d)*.2,l,h-5),r.lineTo(l,h)}}}arrow(e,o,r,i=1){let{ctx:a}=this,c=5.5*i;a.beginPath(),a.moveTo(e,o),a.lineTo(e-(r?c:3),o-(r?3:c)),a.lineTo(e-(r?c:-3),o-(r?-3:c)),a.fill()}label({net:e,x:o,y:r,room:i},a,c,s){let{ctx:d,look:l}=this,{colours:h,mode:m,sideways:u}=l,p=a.boxes[e.source].box;if(!(e.stubs?B(m,p.sides):e.sides.some(w=>B(m,w)))||!C({x:o,y:r-24,w:i,h:48},c))return;d.globalAlpha=this.isFaded(p)?.3:1,e.stubs&&!e.readers.length&&(d.fillStyle=h.accent,d.fillRect(o-(u?0:.5),r-(u?.5:0),u?12:1,u?1:12),this.arrow(o+(u?16:0),r+(u?0:16),u));let g=[];m==="diff"&&e.was!==void 0?(e.was&&g.push([e.was,h.muted,!0]),g.push([`\u25C6 ${e.label||"?"}`,h.refined])):g.push([m==="before"?e.was??e.label:e.label,h.muted]),e.stubs&&g.length===1&&g.push([`\u21B3 ${j(e.stubs)}`,h.accent]);let v=u?r-7:r+(p.stacked?13:9);for(let[w,P,S]of g){let T=Je(w,O,i);T&&(d.fillStyle=s,d.fillRect(o+4,v-5,z(T,O)+2,10),this.text(T,o+5,v,O,P,S),v+=u?15:11)}d.globalAlpha=1}variableLinks(e){let{ctx:o,look:r}=this,i=new Map(e.flatMap(a=>a.box.variable?.[1]?[]:[[a.box.variable?.[0],a]]));for(let a of e){let c=a.box.variable?.[1]&&i.get(a.box.variable[0]);if(!c||!B(r.mode,a.box.sides))continue;let s=this.moveTo(c.x,c.y),[d,l]=[a.x-c.x,a.y-c.y],h={x:Math.min(0,d)-80,y:Math.min(0,l),w:Math.abs(d)+400,h:Math.abs(l)+60};if(!C(h,s))continue;let m=d+a.w/2>=c.w/2?1:-1,[u,p]=m>0?[d+a.w,c.w]:[d,0],b=(m>0?Math.max(u,p):Math.min(u,p))+m*56;o.strokeStyle=o.fillStyle=F("state"),o.lineWidth=Math.max(1.3,.6/this.zoom),o.setLineDash([5,4]),o.beginPath(),o.moveTo(u,l+k.header/2),o.bezierCurveTo(b,l+k.header/2,b,k.header/2,p+m*4,k.header/2),o.stroke(),o.setLineDash([]),this.arrow(p,k.header/2,!0,-m)}}};var Vt={x:0,y:0},Xe=(n,t)=>({...n,x:n.x+t.x,y:n.y+t.y}),L=({x:n,y:t,w:e,h:o})=>[n+e/2,t+o/2];function K(n,t){let e=n.boxes.filter(t);for(let o of e)for(let r of o.inner?.boxes??[])t(Xe(r,o))&&e.push(Xe(r,o));return e}function pe(n,t){let e=K(n,({box:o})=>ze(o,t));return e.find(({box:o,inner:r})=>!r||o.item===t)??e.at(-1)}function ee(n,t){return K(n,({box:e})=>!!e.group&&`${t}/`.startsWith(`${e.group}/`)).at(-1)}function Ie(n,t){return t.group?ee(n,t.group):t.item===void 0?void 0:pe(n,t.item)}function ae(n,t,[e,o]=L(t)){let r=i=>Math.hypot(L(i)[0]-e,L(i)[1]-o);return K(n,i=>C(i,t)).filter(({box:i,inner:a})=>!a&&!i.values).sort((i,a)=>r(i)-r(a))}function fe(n,t,e,o,r){let i=K(n,g=>C(g,{x:t,y:e,w:0,h:0})&&B(r,g.box.sides)),a=i.filter(({inner:g})=>g),c=i.find(({inner:g})=>!g);if(c){let g=Math.floor((e-c.y-He(c.box)-2)/k.row);return{around:a,box:c,row:Ne(c.box,r)[g]}}let s=a.at(-1);if(s&&e-s.y<Math.max(k.frameHeader,3*o))return{around:a,box:s};let d=s??Vt,{wires:l,labels:h}=s?.inner??n,[m,u]=[t-d.x,e-d.y],p=l.find(g=>B(r,g.sides)&&jt(g,m,u,o)),b=h.find(g=>{let v=Math.min(g.room,6*Math.max(g.net.label.length,g.net.stubs?4:0));return C({x:g.x,y:g.y,w:v,h:24},{x:m,y:u,w:0,h:0})});return{around:a,net:(p??b)?.net}}function jt({points:n},t,e,o){for(let r=2;r<n.length;r+=2){let[i,a]=[n[r-2],n[r-1]],[c,s]=[n[r]-i,n[r+1]-a],d=Math.max(0,Math.min(1,((t-i)*c+(e-a)*s)/(c*c+s*s||1)));if(Math.hypot(i+d*c-t,a+d*s-e)<=o+(c&&s?4:0))return!0}return!1}var ge=20,Wt=220,Kt=160,qt=4,Qe=()=>matchMedia("(prefers-reduced-motion: reduce)").matches,be=class{constructor(t){this.changed=t}changed;canvas=f("canvas.graph",{role:"img","aria-label":"Graph"});ghost=f("canvas.ghost",{width:0,height:0});x=0;y=0;zoom=1;width=0;height=0;moved=!1;extent={w:1,h:1};flights=0;get area(){let{x:t,y:e,zoom:o}=this;return{x:-t/o,y:-e/o,w:this.width/o,h:this.height/o}}toGraph(t,e){return[(t-this.x)/this.zoom,(e-this.y)/this.zoom]}fitting({w:t,h:e}){return Math.min((this.width-2*ge)/t,(this.height-2*ge)/e)}framing(t,e,o,r=!1){let i=Math.max(e,Math.min(o,this.fitting(t))),a=(c,s,d,l)=>(l&&s*i>d-2*ge?1.5*ge:(d-s*i)/2)-c*i;return{x:a(t.x,t.w,this.width,r),y:a(t.y,t.h,this.height,!r),zoom:i}}set({x:t,y:e,zoom:o}){this.flights++,Object.assign(this,{x:t,y:e,zoom:o,moved:!0}),this.changed()}pan(t,e){this.set({x:this.x+t,y:this.y+e,zoom:this.zoom})}zoomBy(t,e=this.width/2,o=this.height/2){let r=Math.min(this.zoom,.2,this.fitting(this.extent)/2),i=Math.max(r,Math.min(qt,this.zoom*t)),[a,c]=this.toGraph(e,o);this.set({x:e-a*i,y:o-c*i,zoom:i})}async fly(t){let[e,o]=[{x:this.x,y:this.y,zoom:this.zoom},performance.now()];for(let r=0;r<1;){r=Qe()?1:Math.min(1,(performance.now()-o+16)/Wt);let i=(c,s)=>s+(c-s)*(1-r)**3;this.set({x:i(e.x,t.x),y:i(e.y,t.y),zoom:i(e.zoom,t.zoom)});let a=this.flights;if(await new Promise(requestAnimationFrame),a!==this.flights)return}}crossfade(){let{canvas:t,ghost:e}=this;if(!(Qe()||!t.width||!t.height)){Object.assign(e,{width:t.width,height:t.height}),e.getContext("2d")?.drawImage(t,0,0);for(let o of e.getAnimations())o.cancel();e.animate({opacity:[.8,0]},{duration:Kt,easing:"ease-out"}).onfinish=()=>{e.width=0}}}};var et=.72,Zt=8,Yt=12,Jt=6e4,Ut=600,Xt=1500,xe=class{constructor(t){this.app=t;this.scenes=this.wantedScenes(),this.queue=new Promise(e=>{let o=new ResizeObserver(([{contentRect:r}])=>{!r.width||!r.height||(this.resize(r.width,r.height),e(void 0))});o.observe(this.viewport.canvas),t.on("close",()=>o.disconnect())}),t.on("close",()=>clearTimeout(this.fetchAheadDue)),t.on("frame",()=>this.showFrame()),t.on("look",()=>this.repaint()),t.on("reveal",e=>this.reveal(e)),t.on("select",()=>{this.cursor=null,this.repaint()}),this.showFrame()}app;viewport=new be(()=>this.repaint());afterPaint=[];root=null;sideways=!1;dimShapes=!1;heat=null;variables={};hovered={};cursor=null;variableEnds=[];scenes;frames=new Map;open=new Set;allOpen=!1;placed=new Map;light=null;shownStep=0;queue;repaintDue=0;fetchAheadDue=0;change(t){clearTimeout(this.fetchAheadDue),this.queue=this.app.busy(this.queue.then(t));let e=this.queue;return e.then(()=>{this.queue===e&&(this.fetchAheadDue=setTimeout(()=>this.fetchAhead(e),Ut))}),e}wantedScenes(){let{before:t,after:e}=this.app,o=`${t} ${e}`,r=this.frames.get(o)??new he(this.app,{before:t,after:e});return this.frames.delete(o),this.frames.set(o,r),this.frames.size>Zt&&this.frames.delete([...this.frames.keys()][0]),r}showFrame(){this.change(async()=>{let[t,e,{region:o}]=[this.wantedScenes(),this.app.history.index,this.app],r=!this.root||o&&t!==this.scenes;if(r){let c=await this.app.ask("opening",t.graphs);t.add(c);for(let s of Object.keys(c))this.open.add(s);this.viewport.moved=!1}await t.fetch(["",...this.open]),this.allOpen&&await this.openEverything(t);let i=r?[]:this.anchors(),a=i[0]?.box;a?.item!==void 0&&!a.group&&await this.openAround(t,a.item),t!==this.scenes&&this.placed.clear(),[this.scenes,this.shownStep]=[t,e],this.rearrange(this.viewport.moved||this.selectedBox()?i:[])})}anchors(){if(!this.root)return[];let{area:t}=this.viewport,e=this.selectedBox(),o=ae(this.root,t).slice(0,40),r=o.filter(({box:i})=>i.mark!=="removed");return[...e&&C(e,t)?[e]:[],...r,...o]}rearrange(t){let{viewport:e}=this;this.root&&e.crossfade();let o=this.place("");this.root=e.extent=o,this.variableEnds=K(o,({box:a,inner:c})=>!!(c||a.variable)).filter(({inner:a})=>!a);let r=t.find(a=>Ie(o,a.box)),i=r&&Ie(o,r.box);if(r&&i){let[a,c]=this.sideways?[r.x-i.x,L(r)[1]-L(i)[1]]:[L(r)[0]-L(i)[0],r.y-i.y];e.pan(a*e.zoom,c*e.zoom)}else this.toStart();this.paint()}place(t,e){let o=this.placed.get(t);if(!o){let r=this.scenes.get(t),i=r.boxes.map(a=>a.group&&this.open.has(a.group)&&this.scenes.get(a.group)?this.place(a.group,a):void 0);o=je(r,i,this.sideways,e),this.placed.set(t,o)}return o}setOpen(t,e){if(this.open.has(t)!==e){e?this.open.add(t):this.open.delete(t);for(let o=t;o;)o=Ke(o),this.placed.delete(o)}}async openAround(t,e){for(let o of await t.pathTo(e)??[])this.setOpen(o,!0)}async openEverything(t){for(let e=[""];e.length&&this.open.size<Jt;){await t.fetch(e);for(let o of e)this.setOpen(o,!0);e=e.flatMap(o=>t.inside(o))}}async fetchAhead(t){let{scenes:e}=this;for(;this.app.live&&this.queue===t&&this.app.root.isConnected;){let r=(e.size<Xt?[...e.keys()]:[]).flatMap(i=>e.inside(i)).filter(i=>!e.has(i));if(!r.length||this.app.root.ariaBusy==="true"||await e.fetchSome(r,.03).catch(()=>!0))return}}toggle(t){this.change(async()=>{let e=!this.open.has(t);e?await this.scenes.fetch([t,...[...this.open].filter(i=>i.startsWith(`${t}/`))]):this.allOpen=!1;let o=this.root&&ee(this.root,t);this.setOpen(t,e),this.rearrange(o?[o]:[]);let r=ee(this.root,t);r&&await this.bringIntoView(r)})}expandAll(){this.change(async()=>{this.allOpen=!0,await this.openEverything(this.scenes),this.rearrange(this.viewport.moved?this.anchors():[])})}collapseAll(){this.change(()=>{[this.open,this.allOpen]=[new Set,!1],this.placed.clear(),this.rearrange([])})}turn(){this.change(()=>{let t=this.selectedBox()?this.anchors():[];this.sideways=!this.sideways,this.placed.clear(),this.rearrange(t)})}fit(t=""){this.change(async()=>{let e=this.root&&(t?ee(this.root,t):{x:0,y:0,...this.viewport.extent});e&&await this.viewport.fly(this.viewport.framing(e,0,1.2))})}toStart(){let{viewport:t,root:e,sideways:o}=this;if(!e)return;let r=t.framing({x:0,y:0,w:e.w,h:e.h},et,1.15,o);t.set(r);let{area:i}=t;if(o?e.h>i.h:e.w>i.w){let a=o?{...i,y:0,h:e.h}:{...i,x:0,w:e.w},c=ae(e,a).map(m=>L(m)[o?1:0]),[s,d]=o?[i.h,e.h]:[i.w,e.w],l=c.sort((m,u)=>m-u)[c.length>>1]??d/2,h=(d/2-Math.max(s/2,Math.min(d-s/2,l)))*r.zoom;t.pan(o?0:h,o?h:0)}t.moved=!1}async bringIntoView(t){let{viewport:e}=this,{area:o,zoom:r}=e,i=36/r,a=(d,l,h,m,u)=>{let[p,b]=[h+i-d,h+m-i-d-l];return l>m-2*i?u?p:0:p>0?p:Math.min(b,0)},c=a(t.x,t.w,o.x,o.w,this.sideways)*r,s=a(t.y,t.h,o.y,o.h,!this.sideways)*r;(c||s)&&await e.fly({x:e.x+c,y:e.y+s,zoom:r})}reveal(t){this.change(async()=>{let o=(await Promise.all(t.slice(0,Yt).map(m=>this.itemOf(m)))).filter(m=>m!==void 0);for(let m of o)await this.openAround(this.scenes,m);this.placed.has("")||this.rearrange(this.anchors());let r=o.flatMap(m=>pe(this.root,m)??[]);if(!r.length)return;let{viewport:i}=this,[a,c]=[Math.min(...r.map(m=>m.x)),Math.min(...r.map(m=>m.y))],s=Math.max(...r.map(m=>m.x+m.w))-a,d=Math.max(...r.map(m=>m.y+m.h))-c,l=i.fitting({w:s,h:d})>.4?{x:a,y:c,w:s,h:d}:r[0],h=i.zoom<et?1:i.zoom;h===i.zoom&&C(l,i.area)&&i.fitting(l)>h?await this.bringIntoView(l):await i.fly(i.framing(l,.4,h,this.sideways))})}async itemOf(t){if("node"in t)return t.node;for(let e of[this.app.after,this.app.before]){let o=await this.app.ask("value_details",{graph:e,...t});if(o)return o.item??void 0}}selectedBox(){let{root:t,cursor:e}=this,{selection:o}=this.app;return t?e?ee(t,e):o&&"node"in o?pe(t,o.node):t.boxes.filter(({box:i})=>i.kind==="terminal").find(({box:i})=>JSON.stringify(Y(i.item??0))===JSON.stringify(o)):void 0}resize(t,e){let{viewport:o}=this,[r,i]=[(t-o.width)/2,o.moved];Object.assign(o,{width:t,height:e}),!i&&!this.app.selection?this.toStart():o.pan(r,0),this.paint()}repaint(){this.repaintDue||=requestAnimationFrame(()=>this.paint())}get look(){let{app:t,hovered:e}=this;t.lit!==(this.light?.lit??null)&&(this.light=t.lit&&new ue(t.lit));let o=t.selection&&"value"in t.selection?[t.selection.value]:[];return{colours:Le(t),mode:t.mode,sideways:this.sideways,dimShapes:this.dimShapes,light:this.light,heat:this.heat,variables:this.variables,selected:this.selectedBox()?.box??null,hovered:e.box??null,hotValues:[...o,...e.values?.slice(0,20)??[]].filter(r=>r>=0)}}paint(){cancelAnimationFrame(this.repaintDue),this.repaintDue=0;let{root:t,viewport:e}=this;if(!t)return;let{canvas:o}=e,[r,i]=[e.width,e.height].map(c=>Math.round(c*devicePixelRatio));(o.width!==r||o.height!==i)&&Object.assign(o,{width:r,height:i});let a=o.getContext("2d");new Q(a,this.look,e,devicePixelRatio).paint(t,this.variableEnds),this.app.root.dataset.painted!==String(this.shownStep)&&(this.app.root.dataset.painted=String(this.shownStep));for(let c of this.afterPaint)c()}};function I(n,t,e,o,r){n.action({label:t,keys:e,run:r});let i=ce(t,o,r);return e.length&&(i.title=`${t} (${e[0]})`),i}function tt(n){let t=()=>n.history.steps.length-1,e=()=>n.live?n.command("run"):n.goto(t()),o=[I(n,"First step",["Home"],"M4 3v10M12 3.5v9L6 8z",()=>n.goto(0)),I(n,"Previous pass",["p",","],"M11 3.5v9L4.5 8z",()=>n.goto(n.history.index-1))],r=[I(n,"Next pass",["n","."],"M5 3.5v9L11.5 8z",()=>n.next()),I(n,"Run to the end",["End"],"M12 3v10M4 3.5v9L10 8z",e)],i=f("div.title"),a=()=>{let{index:c,steps:s,upcoming:d,format:l}=n.history;for(let u of o)u.ariaDisabled=String(!c);for(let u of r)u.ariaDisabled=String(c===t()&&!(n.live&&d.length));let{name:h,summary:m}=s[c];R(i,f("b",{},n.history.title),f("span",{},`${c?h:l} \xB7 ${m}`))};return n.on("history",a),a(),f("div.stepping",{},o,r,i)}function ot(n,t){let{viewport:e}=t;n.action({label:"Zoom in",keys:["+","="],run:()=>e.zoomBy(1.25)}),n.action({label:"Zoom out",keys:["-"],run:()=>e.zoomBy(.8)}),n.action({label:"Back to the start of the graph",keys:["0"],run:()=>t.toStart()});let o=()=>document.fullscreenElement?document.exitFullscreen():n.root.requestFullscreen();return[I(n,"Expand all",["e"],"M2.5 2.5h11v11h-11zM5.5 8h5M8 5.5v5",()=>t.expandAll()),I(n,"Collapse all",["c"],"M2.5 2.5h11v11h-11zM5.5 8h5",()=>t.collapseAll()),I(n,"Fit",["f"],"M2 5V2h3M11 2h3v3M14 11v3h-3M5 14H2v-3M6 6h4v4H6z",()=>t.fit()),I(n,"Full screen",["F"],"M9.5 2.5h4v4M13.5 2.5 9.5 6.5M6.5 13.5h-4v-4M2.5 13.5l4-4",()=>n.busy(o()))]}var Qt={ArrowUp:"\u2191",ArrowDown:"\u2193",ArrowLeft:"\u2190",ArrowRight:"\u2192"};function rt(n){let t=f("div.help",{role:"dialog","aria-label":"Keys",hidden:!0,onclick:()=>e()});function e(){t.hidden=!t.hidden;let r=(a,c)=>f("div",{},f("span",{},c),a.map(s=>f("kbd",{},s))),i=n.actions.flatMap(({label:a,keys:c=[]})=>{let s=c.map(d=>d.replace("Shift+","")).map(d=>Qt[d]??d);return c.length?r(c[0].startsWith("Shift+")?["Shift",...s]:s,a):[]});R(t,i,r(["drag","wheel"],"Pan"),r(["Ctrl+wheel","pinch"],"Zoom"))}return n.action({label:"Clear, then leave",keys:["Escape"],run(){t.hidden?n.lit?n.light(null):n.selection?n.select(null):n.root.blur():e()}}),n.root.addEventListener("keydown",r=>{if(r.ctrlKey||r.metaKey||r.altKey||r.defaultPrevented)return;let i=r.target,a=(r.shiftKey&&r.key.length>1?"Shift+":"")+r.key;if(i.matches("input, textarea, select")){a==="Escape"&&n.root.focus({preventScroll:!0});return}if(i!==n.root&&(a==="Enter"||a===" "))return;let c=n.actions.find(({keys:s})=>s?.includes(a));c&&(r.preventDefault(),r.stopPropagation(),c.run(a))}),[t,I(n,"Help",["?"],"M5.7 6a2.3 2.3 0 1 1 3.5 2c-.8.5-1.2.9-1.2 1.8M8 12.4v.1",e)]}var nt=`.explorer {
  & .swatch {
    flex: none;
    align-self: center;
    width: 10px;
    height: 10px;
    border-radius: 3px;
  }
  & p.name {
    color: var(--muted);
    user-select: all;
  }
  & .port {
    display: grid;
    grid-template-columns: minmax(22px, max-content) minmax(0, 1fr);
    gap: 0 8px;
    padding: 3px 0;
    & > :nth-child(n + 2) {
      grid-column: 2;
    }
    & .name {
      color: var(--ink);
    }
  }
  & .doc {
    font-size: 11px;
    white-space: pre-wrap;
  }
}
`;var to=[],oo=[],st={title:"Node",side:"right",css:nt,mount(n,t){let e=0,o=async()=>{let r=++e,i=await t.busy(ro(t));r===e&&R(n,i)};t.on("select",o),t.on("frame",o),o()}};async function ro(n){let{selection:t}=n;if(!t)return[];let e=d=>{let l=h=>n.ask(d,{graph:h,...t});return Promise.all([n.before===n.after?void 0:l(n.before),l(n.after)])},o=[f("p.muted",{},"The selection is not in this step.")],r=(d,l)=>Promise.all(d.map(h=>h(n,l)));if("node"in t){let[[d,l],h]=await Promise.all([e("node_details"),r(to,t.node)]),m=l??d;return m?[...no(n,m,d??m,it(d,l)),...h,io(n,m.kind)]:o}let[[i,a],c]=await Promise.all([e("value_details"),r(oo,t.value)]),s=a??i;return s?[...so(n,s,i??s,it(i,a)),...c]:o}function it(n,t){return!t&&f("span.tag.removed",{},"\u2212 removed")||n===null&&f("span.tag.added",{},"+ added")}function le(n,t){return n===t?[t]:[n!==void 0&&f("del",{},n),t!==void 0&&f("ins",{},t)]}var ve=(n,t,e)=>e.map(([o,r])=>f("button.link",{onclick:()=>n.show({node:o})},`${t} ${r}`)),at=n=>n.map(t=>f("p.problem",{},t));function no(n,t,e,o){let[,r,i,a]=t.kind,c=Object.keys({...e.attrs,...t.attrs}),s=(d,l,h,m)=>U(d,[...h,...m.filter(({port:u})=>!h.some(p=>p.port===u))].map(u=>{let[p,b]=[m,h].map(v=>v.find(w=>w.port===u.port)),g=()=>n.select({value:u.value});return f("div.port",{},f("span.muted",{},u.port),f("button.link.name",{onclick:g,title:u.name},le(p?.name,b?.name)),f("code",{},le(p?.type,b?.type),u.constant&&!/×/.test(u.constant)&&` = ${u.constant}`),f("div.peers",{},u.constant===void 0&&ve(n,l,u.peers)))}));return[f("h3",{},f("i.swatch",{style:`background: ${F(t.category)}`}),le(e.kind[1],r),f("small",{},[i,a?`opset ${a}`:""].join(" ")),o),t.name&&f("p.name",{},t.name),...at(t.problems),...U("Attributes",c.length?[Ae(c.map(d=>[d,le(e.attrs[d],t.attrs[d])]))]:[]),...s("Inputs","\u2190",t.inputs,e.inputs),...s("Outputs","\u2192",t.outputs,e.outputs),...U("Runs after",ve(n,"\u2190",t.controls))]}function io(n,t){let e=f("details",{hidden:!0},f("summary",{},`About ${t[1]}`));return n.ask("documentation",{kind:t}).then(o=>{e.hidden=!o,e.append(f("p.doc",{},o?.trim()))}),e}function so(n,t,e,o){return[f("h3",{},t.role,o),f("p.name",{},t.name),...at(t.problems),Ae([["type",le(e.type,t.type)],["in the file",t.declared],["also named",t.aliases.join(", ")]]),...U("Made by",ve(n,"\u2190",t.producers)),...U("Read by",ve(n,"\u2192",t.readers))]}var lt=`.explorer .pass {
  display: grid;
  width: 100%;
  padding: 4px 8px;
  border: 0;
  text-align: left;
  & b {
    overflow: hidden;
    font-weight: 500;
    text-overflow: ellipsis;
  }
  &[aria-current="true"] {
    background: var(--group);
  }
  &.upcoming {
    color: var(--muted);
  }
}
`;var ct={title:"Passes",side:"left",css:lt,mount(n,t){let e=()=>{let{steps:o,upcoming:r,index:i}=t.history,a=o.map(({name:c,summary:s},d)=>f("button.pass",{"aria-current":d===i,onclick:()=>t.goto(d)},f("b",{},c),f("small",{},s)));R(n,a,t.live&&r.map(({name:c})=>f("div.pass.upcoming",{},f("b",{},c))))};t.on("history",e),e()}};var ye=[ct,st];var we=class n{constructor(t){this.lines=t;({history:this.history,requests:this.requests}=JSON.parse(t[0]))}lines;live=!1;history;requests;static async unpack(t){let e=atob(t),o=new Uint8Array(e.length);for(let i=0;i<e.length;i++)o[i]=e.charCodeAt(i);let r=new Blob([o]).stream().pipeThrough(new DecompressionStream("gzip"));return new n((await new Response(r).text()).split(`
`))}async ask(t,e){if(t==="scenes"){let{before:r,after:i}=e,a=c=>[c,this.find("scene",{before:r,after:i,key:c})??null];return Object.fromEntries(e.keys.map(a))}let o=this.find(t,e);if(o===void 0)throw new Error("This page does not include that. Open the model in a notebook.");return o}find(t,e){let o=this.history.steps.map(i=>i.graph),r=o.slice(0,o.indexOf(e.graph)+1).reverse();for(let i of"graph"in e?r.map(a=>({...e,graph:a})):[e]){let a=Object.keys(i).sort(),c=this.requests[t+JSON.stringify(a.map(s=>i[s]))];if(c!==void 0)return JSON.parse(this.lines[c+1])}return t.endsWith("_details")?null:void 0}select(){}listen(){}};var lo={left:640,right:1e3},co={left:"M2 3h12v10H2zM6 3v10",right:"M2 3h12v10H2zM10 3v10"};function dt(n,t,e){let o=new Map,r=e.map(h=>f("button",{role:"tab",onclick:()=>s(h)},h.title)),i=f(`aside.${t}`,{hidden:!0},e.length>1&&f("div.tabs",{role:"tablist"},r)),a=e[0],c=!1;function s(h){if(i.hidden=!h,l.ariaPressed=String(!!h),!h)return;let m=h!==a;a=h;for(let[u,p]of r.entries())p.ariaSelected=String(e[u]===h);for(let[u,p]of o)p.hidden=u!==h;if(!o.has(h)){let u=i.appendChild(f("div.panel",{role:"tabpanel","aria-label":h.title}));o.set(h,u),h.mount(u,n)}m&&n.emit("panel",h.title)}let l=I(n,t==="left"?"Pass list":"Side panel",[t==="left"?"[":"]"],co[t],()=>{c=!0,s(i.hidden?a:null)});if(n.on("panel",h=>{let m=e.find(u=>u.title===h);m&&(c=!0,s(m))}),n.on("select",h=>{h&&t==="right"&&!c&&n.emit("panel",a.title)}),n.on("width",h=>{c||s(h>=lo[t]?a:null)}),t==="right"){let h=e.map((m,u)=>String(u+1));n.action({label:"Show a tab",keys:h,run:m=>n.emit("panel",e[h.indexOf(m)].title)})}return[i,l]}var Me=class{constructor(t){this.model=t}model;live=!0;name=Math.random().toString(36).slice(2);sent=0;waiting=new Map;get history(){return JSON.parse(this.model.get("_history"))}ask(t,{data:e,...o},r=!1){if(t==="opening"){let a=JSON.parse(this.model.get("_opening"));if(a.before===o.before&&a.after===o.after)return Promise.resolve(a.scenes)}let i=`${this.name}${this.sent++}`;return new Promise((a,c)=>{this.waiting.set(i,{resolve:a,reject:c}),this.model.send({id:i,method:t,params:o,command:r},void 0,e?[e]:[])})}select(t){this.model.set("_target",t),this.model.save_changes()}listen(t){this.model.on("change:_history",()=>t("history",this.history));for(let e of["target","overlay"]){let o=()=>t(e,this.model.get(`_${e}`)??null);this.model.on(`change:_${e}`,o),this.model.get(`_${e}`)&&o()}this.model.on("msg:custom",(e,[o])=>{let r=()=>JSON.parse(new TextDecoder().decode(o));if(e.event)return t(e.event,r());let i=this.waiting.get(e.id??"");i&&(this.waiting.delete(e.id??""),e.history&&t("history",JSON.parse(e.history)),e.error===void 0?i.resolve(r()):i.reject(new Error(e.error)))})}};var ht={ArrowUp:[0,-1],ArrowDown:[0,1],ArrowLeft:[-1,0],ArrowRight:[1,0]},ke=4e3,ut=80;function mt(n,t){let{viewport:e}=t;function o(s){let{box:d}=s;n.select(d.item===void 0?null:Y(d.item)),t.cursor=d.group??null,t.bringIntoView(s)}function r(s,d){let{root:l}=t,h=t.selectedBox();if(!l)return;let[m,u]=h?h.inner?[h.x+h.w/2,h.y]:L(h):L(e.area),p={x:m-ke,y:u-ke,w:2*ke,h:2*ke},b=w=>{let[P,S]=[L(w)[0]-m,L(w)[1]-u],T=P*s+S*d;return T>(s?w.w:w.h)/2?T+2.5*Math.abs(P*d+S*s):Number.POSITIVE_INFINITY},g=ae(l,p,[m,u]).filter(({box:w})=>B(n.mode,w.sides)),v=h?g.filter(w=>Number.isFinite(b(w))).sort((w,P)=>b(w)-b(P)):g;v.length&&o(v[0])}function i(){let s=t.selectedBox(),d=s&&t.root&&K(t.root,h=>!!h.inner&&C(h,s)),l=s?.inner?s.box.group:d?.at(-1)?.box.group;l&&(t.cursor=l,t.toggle(l))}let a=s=>ht[s.replace("Shift+","")],c=Object.keys(ht);n.action({label:"Select the next box that way",keys:c,run:s=>r(...a(s))}),n.action({label:"Pan",keys:c.map(s=>`Shift+${s}`),run:s=>e.pan(-a(s)[0]*ut,-a(s)[1]*ut)}),n.action({label:"Open or close the group",keys:["Enter"],run(){let s=t.selectedBox()?.box.group;s&&t.toggle(s)}}),n.action({label:"Close the group around",keys:["Backspace"],run:i})}var pt=150,ft=84,ho=36;function gt(n){let{viewport:t}=n,e=f("canvas"),o=f("div"),r=f("div.minimap",{hidden:!0,"aria-hidden":!0},e,o),i=[],a=[1,1];function c(s){let[d,l]=n.sideways?[pt*1.4,ft]:[ft*1.4,pt],h=Math.min(d/s.w,l/s.h),[m,u]=[s.w,s.h].map(b=>Math.max(ho,Math.round(b*h)));a=[m/s.w,u/s.h],Object.assign(e,{width:m*devicePixelRatio,height:u*devicePixelRatio}),Object.assign(e.style,{width:`${m}px`,height:`${u}px`});let p=e.getContext("2d");new Q(p,n.look,t,1).thumbnail(s,a[0]*devicePixelRatio,a[1]*devicePixelRatio)}return n.afterPaint.push(()=>{let{root:s,look:d}=n,{area:l}=t,h=24/t.zoom,m=!s||l.x<h&&l.y<h&&l.x+l.w>s.w-h&&l.y+l.h>s.h-h;if(r.hidden!==m&&(r.hidden=m),m)return;let u=[s,d.colours,d.mode,d.light,d.heat];u.some((P,S)=>P!==i[S])&&c(s),i=u;let p=(P,S)=>Math.max(0,Math.min(S,P)),[b,g]=[p(l.x,s.w),p(l.y,s.h)],[v,w]=[p(l.x+l.w,s.w)-b,p(l.y+l.h,s.h)-g];o.style.cssText=`translate:${b*a[0]}px ${g*a[1]}px;width:${v*a[0]}px;height:${w*a[1]}px`}),r.onpointerdown=r.onpointermove=s=>{if(s.buttons!==1)return;r.setPointerCapture(s.pointerId);let{left:d,top:l}=e.getBoundingClientRect(),{zoom:h,width:m,height:u}=t,[p,b]=[(s.clientX-d)/a[0],(s.clientY-l)/a[1]];t.set({x:m/2-p*h,y:u/2-b*h,zoom:h})},r}var bt=4;function xt(n,t){let{viewport:e}=t,{canvas:o}=e,r=f("div.tooltip",{hidden:!0}),i=new Map,a=0,c=({offsetX:l,offsetY:h})=>t.root?fe(t.root,...e.toGraph(l,h),4/e.zoom,n.mode):{around:[]};function s(l,h=0,m=0){let u=l.box?.box,p=l.net?.values??u?.values??(l.row?.value===void 0?void 0:[l.row.value]);(u!==t.hovered.box||p?.[0]!==t.hovered.values?.[0])&&(t.hovered={box:u,values:p},t.repaint()),o.style.cursor=u||p?"pointer":"";let b=uo(l);if(r.hidden=!b.length,!b.length)return;R(r,b.map(v=>f("div",{},v)));let g=Math.max(0,Math.min(h+14,e.width-r.offsetWidth-4));r.style.translate=`${g}px ${m>e.height-90?m-r.offsetHeight-10:m+18}px`}function d({box:l,row:h,net:m}){let u=l?.box,p=h?.value??(m??u)?.values?.[0];h?.item!==void 0?n.show(Y(h.item)):p!==void 0&&p>=0?u?.kind==="in"?n.show({value:p}):n.select({value:p}):u?.group?(u.item!==void 0&&n.select({node:u.item}),t.toggle(u.group)):n.select(u?.item===void 0?null:Y(u.item))}return o.onpointerdown=l=>{l.button>1||(o.setPointerCapture(l.pointerId),i.set(l.pointerId,[l.clientX,l.clientY]),a=i.size>1?Number.POSITIVE_INFINITY:0,n.root.focus({preventScroll:!0}))},o.onpointermove=l=>{let h=i.get(l.pointerId);if(!h)return s(c(l),l.offsetX,l.offsetY);let[m,u]=[l.clientX-h[0],l.clientY-h[1]];if(a+=Math.hypot(m,u),a<=bt)return;i.set(l.pointerId,[l.clientX,l.clientY]),r.hidden=!0,e.pan(m/i.size,u/i.size);let p=[...i].find(([b])=>b!==l.pointerId)?.[1];if(p){let[b,g]=[p[0]-l.clientX,p[1]-l.clientY],v=Math.hypot(b,g)/(Math.hypot(b+m,g+u)||1);e.zoomBy(v,l.offsetX+b/2,l.offsetY+g/2)}},o.onpointerup=l=>{!i.delete(l.pointerId)||a>bt||l.button||(d(c(l)),s({around:[]}))},o.onpointercancel=l=>i.delete(l.pointerId),o.onpointerleave=()=>s({around:[]}),o.addEventListener("wheel",l=>{let h=l.ctrlKey||l.metaKey;if(!h&&n.live&&!n.root.matches(":focus-within"))return;l.preventDefault(),r.hidden=!0;let[m,u]=[l.deltaX,l.deltaY].map(p=>p*(l.deltaMode?30:1));h?e.zoomBy(Math.exp(-Math.max(-30,Math.min(30,u))/130),l.offsetX,l.offsetY):l.shiftKey?e.pan(-m-u,0):e.pan(-m,-u)},{passive:!1}),r}function uo({box:n,row:t,net:e}){if(e)return[e.was===void 0?e.label:`${e.was||"?"} \u2192 ${e.label||"?"}`,e.stubs?`Also read by ${Ee(e.stubs,"distant box").replace("xs","xes")}`:""].filter(Boolean);if(t?.kind==="stub")return[`Go to ${t.text}`];let o=n?.box;if(!o?.group||n?.inner)return[];let r=["added","removed","changed","types refined"],i=o.changes?.flatMap((a,c)=>a?`${a} ${r[c]}`:[])??[];return[`${o.title}: ${Ee(o.count??0,"node")}`,i.join(", ")].filter(Boolean)}function vt(n,t){let e=null,o=0,r=a=>{t.variables=a,t.repaint()},i=()=>n.ask("variable_values").then(r,()=>{});t.afterPaint.push(()=>{!t.variableEnds.length||e===n.after||(e=n.after,i())}),n.onKernel("runner",a=>{r(a),clearTimeout(o),o=setTimeout(i,150)})}var yt=["before","diff","after"];function wt(n,t,...e){mt(n,t),vt(n,t);let{canvas:o,ghost:r}=t.viewport;return f("div.stage",{},o,r,f("div.top",{},mo(n,t),po(n)),f("div.bottom",{},e,fo(n)),gt(t),go(n),xt(n,t))}function mo(n,t){let e=f("nav.crumbs",{"aria-label":"Place in the graph",hidden:!0}),o="";return t.afterPaint.push(()=>{if(!t.root)return;let[r,i]=L(t.selectedBox()??t.viewport.area),a=fe(t.root,r,i,0,n.mode).around.map(({box:d})=>d),c=a.map(d=>d.title).join("/");if(c===o)return;o=c,e.hidden=!a.length;let s=(d,l)=>f("button",{onclick:()=>t.fit(l)},d);R(e,s("model"),a.slice(-5).map(d=>s(d.title,d.group)))}),e}function po(n){let t=f("div.chips"),e=(r,i)=>r&&f("button.chip",{onclick:i,"aria-label":`Dismiss: ${r}`},r,Se(Te)),o=()=>{let{base:r,history:i}=n;R(t,e(n.region?.label,()=>n.isolate(null)),e(n.lit?.label,()=>n.light(null)),e(r!==null&&r!==i.index&&`Compared with step ${r}`,()=>n.compare(null)))};return n.on("look",o),n.on("frame",o),t}function fo(n){let t=yt.map(s=>{let d=s==="diff"?"Show the diff":`Show the graph ${s} the step`,l=()=>{n.base===n.history.index&&n.compare(null),n.setMode(s)};return n.action({label:d,keys:[s[0]],run:l}),f("button",{onclick:l,"aria-label":d,title:`${d} (${s[0]})`},s)}),e=()=>n.live||n.history.index===n.history.steps.length-1,o="Lay out the result alone",r=()=>e()&&n.compare(n.history.index);n.action({label:o,keys:["t"],run:r});let i=f("button",{onclick:r,"aria-label":o,title:`${o} (t)`},"tidy"),a=f("div.segments",{role:"group"},t,i),c=()=>{let s=n.base===n.history.index;a.hidden=!n.history.index||!!n.region;for(let[d,l]of t.entries())l.ariaPressed=String(!s&&n.mode===yt[d]);i.ariaPressed=String(s),i.hidden=!e()};return n.on("look",c),n.on("frame",c),c(),a}function go(n){let t=f("div.message",{role:"alert",hidden:!0}),e=()=>{t.hidden=!0};return n.on("message",o=>{R(t,f("span",{},o),ce("Dismiss",Te,e)),t.hidden=!o}),n.on("frame",e),t}var Mt=`.explorer-host {
  width: 100%;
  height: 620px;
  min-height: 260px;
  overflow: hidden;
  resize: vertical;
}

.explorer {
  --line: color-mix(in srgb, var(--border) 55%, var(--paper));
  --shadow: 0 2px 10px #0002;
  position: relative;
  display: flex;
  flex-direction: column;
  box-sizing: border-box;
  height: 100%;
  overflow: hidden;
  border: 1px solid var(--line);
  border-radius: 6px;
  outline: 0;
  background: var(--paper);
  color: var(--ink);
  font-size: 12px;
  line-height: 1.4;
  container-type: inline-size;
  color-scheme: light;

  &[data-theme="dark"] {
    color-scheme: dark;
  }
  &:focus-within {
    border-color: var(--accent);
  }
  & * {
    box-sizing: border-box;
    scrollbar-width: thin;
  }
  & [hidden] {
    /* biome-ignore lint/complexity/noImportantStyles: it must win over every display rule. */
    display: none !important;
  }
  & :focus-visible {
    outline: 2px solid var(--accent);
    outline-offset: -2px;
  }

  /* Controls, also for panels to use. */
  & :where(button, input, select) {
    padding: 2px 8px;
    border: 1px solid var(--line);
    border-radius: 5px;
    background: var(--paper);
    color: inherit;
    font: inherit;
  }
  & :where(button) {
    cursor: pointer;
  }
  & :where(button:hover, button[aria-pressed="true"]) {
    background: var(--group);
  }
  & :where(button:disabled, button[aria-disabled="true"]) {
    opacity: 0.35;
    cursor: default;
  }
  & :where(svg) {
    flex: none;
    width: 16px;
    height: 16px;
    fill: none;
    stroke: currentColor;
    stroke-width: 1.3;
    stroke-linecap: round;
    stroke-linejoin: round;
  }
  & .icon {
    display: inline-grid;
    flex: none;
    place-items: center;
    width: 26px;
    height: 26px;
    padding: 0;
    border: 0;
  }
  & .link {
    padding: 0;
    margin-right: 8px;
    border: 0;
    border-radius: 2px;
    background: none;
    color: var(--accent);
    text-align: left;
    overflow-wrap: anywhere;
    &:hover {
      text-decoration: underline;
    }
  }
  & .buttons {
    display: flex;
    flex-wrap: wrap;
    gap: 4px;
    margin: 6px 0;
  }
  & .segments {
    display: flex;
    width: max-content;
    padding: 2px;
    border: 1px solid var(--line);
    border-radius: 7px;
    background: var(--paper);
    & button {
      border: 0;
    }
    & [aria-pressed="true"] {
      background: var(--accent);
      color: var(--paper);
    }
  }
  & .tag {
    padding: 0 6px;
    border: 1px solid;
    border-radius: 8px;
    font-size: 10px;
    white-space: nowrap;
  }
  & :where(small, dt, .muted) {
    color: var(--muted);
    font-weight: 400;
  }
  & :where(small) {
    font-size: 11px;
  }
  & .added {
    color: var(--added);
  }
  & .removed {
    color: var(--removed);
  }
  & .changed {
    color: var(--changed);
  }
  & .refined {
    color: var(--refined);
  }
  & :where(del, ins) {
    margin-right: 6px;
  }
  & del {
    color: var(--muted);
  }
  & ins {
    color: var(--refined);
    text-decoration: none;
  }
  & p.problem {
    padding: 4px 8px;
    border-left: 3px solid var(--problem);
    background: color-mix(in srgb, var(--problem) 9%, var(--paper));
  }
  & :where(code, dd) {
    padding: 0;
    background: none;
    color: inherit;
    font: inherit;
    font-variant-numeric: tabular-nums;
  }
  & :where(h3) {
    display: flex;
    flex-wrap: wrap;
    gap: 0 6px;
    align-items: baseline;
    margin: 2px 0;
    font-size: 14px;
    font-weight: 600;
  }
  & :where(h4, summary) {
    margin: 12px 0 3px;
    color: var(--muted);
    font-size: 10px;
    font-weight: 600;
    letter-spacing: 0.05em;
    text-transform: uppercase;
  }
  & :where(summary) {
    cursor: pointer;
  }
  & :where(p) {
    margin: 4px 0;
  }
  & :where(dl) {
    display: grid;
    grid-template-columns: fit-content(48%) minmax(0, 1fr);
    gap: 2px 10px;
    margin: 4px 0;
  }
  & :where(dd) {
    margin: 0;
  }

  /* The frame of the page. */
  & > header {
    position: relative;
    display: flex;
    gap: 1px;
    align-items: center;
    padding: 4px 6px;
    border-bottom: 1px solid var(--line);
  }
  &[aria-busy="true"] > header::after {
    position: absolute;
    inset: auto 0 -1px;
    height: 2px;
    background: var(--accent);
    content: "";
    opacity: 0;
    animation: explorer-busy 0.7s 0.3s infinite alternate;
  }
  & .stepping {
    display: flex;
    flex: 1;
    align-items: center;
    min-width: 110px;
    margin-left: 4px;
    & svg {
      fill: currentColor;
    }
    & .title {
      margin: 0 8px;
      overflow: hidden;
      color: var(--muted);
      text-overflow: ellipsis;
      white-space: nowrap;
    }
    & b {
      margin-right: 8px;
      color: var(--ink);
      font-weight: 600;
    }
  }
  & .middle {
    position: relative;
    display: flex;
    flex: 1;
    min-height: 0;
  }
  & aside {
    display: flex;
    flex: none;
    flex-direction: column;
    background: var(--paper);
    &.left {
      width: clamp(150px, 17cqw, 220px);
      border-right: 1px solid var(--line);
      & .panel {
        padding: 4px;
      }
    }
    &.right {
      width: clamp(236px, 24cqw, 340px);
      border-left: 1px solid var(--line);
    }
  }
  & .tabs {
    display: flex;
    border-bottom: 1px solid var(--line);
    & button {
      flex: auto;
      padding: 6px 0;
      border: 0;
      border-radius: 0;
      color: var(--muted);
    }
    & [aria-selected="true"] {
      box-shadow: inset 0 -2px var(--accent);
      color: var(--ink);
    }
  }
  & .panel {
    flex: 1;
    min-height: 0;
    padding: 8px 12px;
    overflow: auto;
    overflow-wrap: anywhere;
    overscroll-behavior: contain;
  }

  /* The graph, and what floats over it. */
  & .stage {
    position: relative;
    flex: 1;
    min-width: 0;
    overflow: hidden;
    & > * {
      position: absolute;
    }
    & > canvas {
      width: 100%;
      height: 100%;
      cursor: grab;
      touch-action: none;
    }
    & > .ghost {
      opacity: 0;
      pointer-events: none;
    }
    & > :is(.top, .bottom) {
      left: 8px;
      display: grid;
      gap: 4px;
      justify-items: start;
      max-width: calc(100% - 16px);
      pointer-events: none;
      & > * {
        pointer-events: auto;
      }
    }
    & > .top {
      top: 6px;
    }
    & > .bottom {
      bottom: 8px;
    }
  }
  & .crumbs {
    display: flex;
    max-width: 100%;
    border: 1px solid var(--line);
    border-radius: 6px;
    background: var(--paper);
    font-size: 11px;
    & button {
      padding: 1px 5px;
      overflow: hidden;
      border: 0;
      text-overflow: ellipsis;
      white-space: nowrap;
    }
    & button + button::before {
      margin: 0 6px 0 -3px;
      color: var(--muted);
      content: "\u203A";
    }
  }
  & .chips {
    display: flex;
    flex-wrap: wrap;
    gap: 4px;
  }
  & .chip {
    display: flex;
    gap: 4px;
    align-items: center;
    padding: 1px 4px 1px 9px;
    border-color: var(--lit);
    border-radius: 11px;
    background: color-mix(in srgb, var(--lit) 18%, var(--paper));
  }
  & .minimap {
    right: 8px;
    bottom: 8px;
    overflow: hidden;
    border: 1px solid var(--line);
    border-radius: 5px;
    background: var(--paper);
    cursor: pointer;
    touch-action: none;
    & canvas {
      display: block;
    }
    & div {
      position: absolute;
      top: 0;
      min-width: 4px;
      min-height: 4px;
      border: 1px solid var(--accent);
      border-radius: 2px;
      background: color-mix(in srgb, var(--accent) 12%, transparent);
    }
  }
  & .tooltip {
    top: 0;
    max-width: 340px;
    padding: 3px 8px;
    border-radius: 5px;
    background: var(--ink);
    color: var(--paper);
    font-size: 11px;
    overflow-wrap: anywhere;
    pointer-events: none;
  }
  & .message {
    inset: 8px 8px auto;
    display: flex;
    gap: 8px;
    justify-content: space-between;
    max-height: 50%;
    padding: 4px 4px 4px 12px;
    overflow: auto;
    border: 1px solid var(--problem);
    border-left-width: 4px;
    border-radius: 6px;
    background: var(--paper);
    box-shadow: var(--shadow);
    & span {
      align-self: center;
      white-space: pre-wrap;
      overflow-wrap: anywhere;
    }
  }
  & .help {
    position: absolute;
    inset: 12px;
    display: grid;
    grid-template-columns: repeat(auto-fill, minmax(270px, 1fr));
    gap: 3px 28px;
    max-width: 920px;
    height: fit-content;
    max-height: calc(100% - 24px);
    padding: 16px 20px;
    margin: auto;
    overflow: auto;
    border: 1px solid var(--line);
    border-radius: 8px;
    background: var(--paper);
    box-shadow: var(--shadow);
    & div {
      display: flex;
      gap: 3px;
      align-items: center;
    }
    & span {
      flex: 1;
    }
  }
  & kbd {
    min-width: 18px;
    padding: 0 4px;
    border: 1px solid var(--line);
    border-radius: 4px;
    background: var(--group);
    font: inherit;
    text-align: center;
  }
}

@keyframes explorer-busy {
  to {
    opacity: 1;
  }
}
`;function Pt(n,t){let e=new de(t),o=new ResizeObserver(([{contentRect:p}])=>p.width&&e.emit("width",p.width));o.observe(e.root);let r=new xe(e),i=tt(e),a=ot(e,r),[[c,s],[d,l]]=["left","right"].map(p=>dt(e,p,ye.filter(b=>b.side===p))),h=wt(e,r);for(let p of ye)p.setup?.(e);let[m,u]=rt(e);return e.root.append(f("style",{},[Mt,...ye.map(p=>p.css??"")].join("")),f("header",{},s,i,a,u,l),f("div.middle",{},c,h,d,m)),Ge(e),n.classList.add("explorer-host"),n.append(e.root),e.connect(),()=>{o.disconnect(),e.emit("close")}}var kt=document.getElementById("explorer-recording");if(kt){let n=document.body.appendChild(f("div",{style:"height: 100vh; resize: none"}));we.unpack(kt.textContent??"").then(t=>{Pt(n,t),n.querySelector(".explorer")?.focus()})}var nn={render:({model:n,el:t})=>Pt(t,new Me(n))};export{nn as default};
